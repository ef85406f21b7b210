# FIML by norm and lavaan. Covariances have divisor n, and log-likelihoods are on the raw scale.
source("common.R")

apply_by_pattern <- function(x, f) {
  rows <- split(seq_len(nrow(x)), apply(is.na(x), 1, paste, collapse = ""))
  sapply(rows, \(i) f(x[i, !is.na(x[i[1], ]), drop = FALSE], !is.na(x[i[1], ])))
}

summarize_fit <- function(x, fit) {
  deviances <- apply_by_pattern(x, function(pattern_rows, observed_mask) {
    cov <- fit$sigma[observed_mask, observed_mask, drop = FALSE]
    sum(mahalanobis(pattern_rows, fit$mu[observed_mask], cov) + determinant(2 * pi * cov)$modulus[1])
  })
  terms <- apply_by_pattern(x, function(pattern_rows, observed_mask) {
    c(nrow(pattern_rows) * mahalanobis(colMeans(pattern_rows), fit$mu[observed_mask],
        fit$sigma[observed_mask, observed_mask, drop = FALSE]), sum(observed_mask))
  })
  chi2 <- sum(terms[1, ])
  df <- sum(terms[2, ]) - ncol(x)
  little <- list(chi2 = chi2, df = df, p = pchisq(chi2, df, lower.tail = FALSE), patterns = ncol(terms))
  list(mean = unname(fit$mu), cov = unname(fit$sigma), loglik = -sum(deviances) / 2, little = little)
}

x <- as.matrix(read.csv("small_mvn.csv"))
prepared <- prepare_data(x)
fit <- getparam.norm(prepared, em.norm(prepared, showits = FALSE, criterion = 1e-14, maxits = 1e5))
names <- colnames(x)
saturated <- c(paste(names, "~ 1"), unlist(lapply(1:6, \(i) paste(names[i], "~~", names[i:6]))))
compute_standard_errors <- function(information) {
  model <- lavaan::lavaan(
    paste(saturated, collapse = "\n"), as.data.frame(x),
    missing = "ml", information = information, control = list(rel.tol = 1e-14, iter.max = 1e4), check.gradient = FALSE
  )
  subset(lavaan::parameterEstimates(model), op == "~1")$se
}
lavaan <- list(se_mean_observed_info = compute_standard_errors("observed"),
    se_mean_expected_info = compute_standard_errors("expected"))
save_reference(c(summarize_fit(x, fit), list(lavaan = lavaan)), "ref_small_mvn.json", c("norm", "lavaan"))

x <- read_responses("short")
prepared <- prepare_data(x)
fit_short_forms <- function(...) {
  fit <- getparam.norm(prepared, em.norm(prepared, showits = FALSE, criterion = 1e-12, ...))
  items <- fit$sigma[1:66, 1:66]
  c(summarize_fit(x, fit), list(mean_total = sum(fit$mu[1:66]), sd_total = sqrt(sum(items)),
      alpha = compute_alpha(items)))
}
fits <- list(ridge10 = fit_short_forms(maxits = 4000, prior = build_ridge_prior(prepared, 10)),
    ml = fit_short_forms(maxits = 3000))
save_reference(fits, "ref_short_em.json", "norm")
