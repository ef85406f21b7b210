# Rubin's rules by mice, D2 by mitml, and Feldt's test.
source("common.R")

apply_rubins_rules <- function(Q, U, dfcom, label) {
  pooled <- mice::pool.scalar(Q, U, n = dfcom + 1, k = 1)
  lambda <- pooled$r / (1 + pooled$r)
  df_rubin <- (length(Q) - 1) / lambda^2
  c(
    list(label = label, Q = Q, U = U, dfcom = if (is.finite(dfcom)) dfcom else "inf"),
    pooled[c("qbar", "ubar", "b", "t")],
    list(riv = pooled$r, lambda = lambda, df_mice = pooled$df, fmi_mice = pooled$fmi, df_rubin_eq6 = df_rubin),
    list(fmi_sas = (pooled$r + 2 / (df_rubin + 3)) / (pooled$r + 1))
  )
}

compute_d2 <- function(chi2, k) {
  test <- mitml:::.D2(chi2, k)
  list(chi2 = chi2, k = k, F = test$F, df2 = test$v, riv = test$r, p = pf(test$F, k, test$v, lower.tail = FALSE))
}

Q <- c(48.21, 47.93, 48.40, 48.05, 48.33)
U <- c(.0641, .0655, .0629, .0648, .0660)
sizes <- c(216, 1027)
# The second alpha at which the test gives the dissertation's 3.68.
solve_second_alpha <- function(first) {
  second <- uniroot(\(second) run_feldt_test(c(first, second), sizes, 66)$chi2 - 3.68, c(.7, first), tol = 1e-13)$root
  run_feldt_test(c(first, second), sizes, 66)
}
save_reference(
  list(
    rubin = list(
      apply_rubins_rules(Q, U, 1026, "m=5"),
      apply_rubins_rules(Q, U, Inf, "infinite dfcom"),
      apply_rubins_rules(c(1.2, .4, 2.1), c(.3, .35, .28), 9, "small sample, high FMI"),
      apply_rubins_rules(
        c(47.0120, 47.2407, 47.4995, 47.1485, 47.0042), c(.95984, .93540, 1.00766, .95439, .96528)^2, 30,
        "SAS MIANALYZE example 1, Oxygen (inputs as rounded in the manual)"
      ),
      apply_rubins_rules(
        c(171.216, 171.244, 171.909, 171.146, 172.072), c(1.59910, 1.75638, 1.85795, 1.75011, 1.84807)^2, 30,
        "SAS MIANALYZE example 1, RunPulse"
      ),
      apply_rubins_rules(round(48 + .16 * qnorm(ppoints(40)), 3), round(seq(.06, .068, length = 40), 5), 1026,
          "m=40, study-like"),
      apply_rubins_rules(rep(2, 5), rep(.25, 5), 215, "zero between variance")
    ),
    D2 = list(
      compute_d2(c(3.1, 5.4, 2.2, 4.8, 6.0), 1),
      compute_d2(c(24.957, 18.051, 18.812, 17.362, 21.234, 18.615, 19.84), 4),
      compute_d2(c(.01, 2.9, .2, 1.5, .002), 3)
    ),
    feldt_woodruff_salih = list(
      rounded = run_feldt_test(c(.86, .83), sizes, 66),
      pairs_giving_3.68 = lapply(c(.855, .857, .858, .86, .862), solve_second_alpha),
      three_groups = run_feldt_test(c(.784, .875, .936), c(51, 101, 151), 5)
    )
  ),
  "ref_pooling.json", c("mice", "mitml")
)
