# Available cases, centred on each item's observed mean. Standard errors come from the influence functions.
source("common.R")

summarize_available_cases <- function(condition) {
  x <- read_responses(condition)[, 1:66]
  observed <- 1 * !is.na(x)
  means <- colMeans(x, na.rm = TRUE)
  centred <- replace(sweep(x, 2, means), is.na(x), 0)
  n <- crossprod(observed)
  cov <- crossprod(centred) / (n - 1)
  variance <- sum(cov)
  trace <- sum(diag(cov))
  variance_influence <- rowSums((centred %*% (1 / n)) * centred) - rowSums((observed %*% (cov / n)) * observed)
  trace_influence <- (centred^2 - sweep(observed, 2, diag(cov), "*")) %*% (1 / diag(n))
  list(
    mean_total = sum(means), se_mean = sqrt(sum((centred %*% (1 / diag(n)))^2)), sd_total = sqrt(variance),
    alpha = compute_alpha(cov),
    se_alpha = 66 / 65 * trace / variance * sqrt(sum((trace_influence / trace - variance_influence / variance)^2)),
    min_eig_cor = min(eigen(cov2cor(cov))$values), min_pair_n = min(n)
  )
}

save_reference(list(short = summarize_available_cases("short"), long = summarize_available_cases("long")),
    "ref_pairwise.json", "stats")
