# The dissertation's pipeline in norm: 40 chains of 200 steps, with a ridge of 10 for the short forms only.
source("common.R")
m <- 40
rngseed(20150501)

draw_imputations <- function(x, ridge) {
  prepared <- prepare_data(x)
  prior <- if (ridge > 0) list(prior = build_ridge_prior(prepared, ridge))
  start <- do.call(em.norm, c(list(prepared, showits = FALSE, maxits = 5000), prior))
  lapply(1:m, \(chain) imp.norm(prepared, do.call(da.norm, c(list(prepared, start, steps = 200), prior)), x))
}
short <- draw_imputations(read_responses("short"), 10)
long <- draw_imputations(read_responses("long"), 0)

# Monte Carlo errors are from the jackknife over imputations.
pool_estimates <- function(Q, U, dfcom) {
  apply_rubins_rules <- function(indices) {
    pooled <- mice::pool.scalar(Q[indices], U[indices], n = dfcom + 1)
    c(est = pooled$qbar, se = sqrt(pooled$t), df = pooled$df, fmi = pooled$fmi, t = pooled$qbar / sqrt(pooled$t))
  }
  errors <- apply(sapply(-(1:m), apply_rubins_rules), 1, sd) * (m - 1) / sqrt(m)
  c(as.list(apply_rubins_rules(1:m)), list(mc_error = as.list(errors), Q = Q, U = U))
}
average_estimates <- \(values) list(est = mean(values), mc_error = sd(values) / sqrt(m), per_imputation = values)

compare_groups <- function(columns) {
  groups <- lapply(list(long = long, short = short), function(imputations) {
    scores <- sapply(imputations, \(x) rowSums(x[, columns]))
    list(
      mean = pool_estimates(colMeans(scores), apply(scores, 2, var) / nrow(scores), nrow(scores) - 1),
      sd = average_estimates(apply(scores, 2, sd)),
      alpha = average_estimates(sapply(imputations, \(x) compute_alpha(cov(x[, columns]))))
    )
  })
  within <- (215 * groups$long$sd$per_imputation^2 + 1026 * groups$short$sd$per_imputation^2) / 1241
  difference <- groups$short$mean$Q - groups$long$mean$Q
  c(groups, list(
    difference_pooled_variance = pool_estimates(difference, within * (1 / 216 + 1 / 1027), 1241),
    cohen_d = average_estimates(difference / sqrt(within))
  ))
}

group <- rep(0:1, c(216, 1027))
interaction <- mapply(function(...) {
  x <- rbind(...)
  coef(summary(lm(rowSums(x[, 1:66]) ~ rowSums(x[, 67:71]) * group)))[4, 1:2]
}, long, short)
imputed_values <- sapply(short, \(x) x[, 1:66][is.na(read_responses("short")[, 1:66])])
results <- c(
  lapply(list(total = 1:66, effort = 67:71, importance = 72:76), compare_groups),
  list(
    effort_by_condition = pool_estimates(interaction[1, ], interaction[2, ]^2, 1239),
    share_imputed_items_outside_0_1 = mean(imputed_values < 0 | imputed_values > 1)
  )
)
save_reference(results, "ref_mi.json", c("norm", "mice"))
