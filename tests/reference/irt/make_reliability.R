# Simulates items with ordered scores, and stores lavaan's and semTools' reliability in reliability.json.
# Run it in this directory.
library(lavaan)
set.seed(2027)

simulate_responses <- function(person_count, max_scores, min_score = 0, missing = 0) {
  trait <- rnorm(person_count)
  nuisance <- rnorm(person_count)  # Loads on the first two items, so that the estimates depend on the DWLS weights.
  y <- sapply(seq_along(max_scores), function(j) {
    loading <- runif(1, 0.35, 0.8)
    nuisance_loading <- if (j <= 2) 0.5 else 0
    latent <- loading * trait + nuisance_loading * nuisance +
      sqrt(1 - loading^2 - nuisance_loading^2) * rnorm(person_count)
    thresholds <- qnorm(seq_len(max_scores[j]) / (max_scores[j] + 1)) * 1.2 + runif(1, -0.7, 0.7)
    ifelse(runif(person_count) < missing, NA, min_score + findInterval(latent, thresholds))
  })
  setNames(as.data.frame(y), paste0("i", seq_along(max_scores)))
}

compute_reliability <- function(y) {
  fit <- cfa(paste("f =~", paste(names(y), collapse = "+")), y, ordered = TRUE, std.lv = TRUE,
             missing = "pairwise", estimator = "DWLS", se = "none", test = "none")
  covariance <- cov(y, use = "pairwise")
  list(rows = apply(y, 1, function(row) paste(ifelse(is.na(row), ".", row), collapse = "")),
       sample = as.numeric(semTools::compRelSEM(fit, obs.var = TRUE)),
       model = as.numeric(semTools::compRelSEM(fit, obs.var = FALSE)),
       loadings = as.numeric(lavInspect(fit, "est")$lambda),
       alpha = ncol(y) / (ncol(y) - 1) * (1 - sum(diag(covariance)) / sum(covariance)))
}

datasets <- list(likert = simulate_responses(400, rep(5, 6), min_score = 1),
             small = simulate_responses(80, rep(3, 5)),
             mixed = simulate_responses(600, c(1, 3, 1, 1, 2, 2, 4, 1)),
             mixed_with_missing = simulate_responses(800, c(2, 1, 1, 3, 1, 2, 4, 1), missing = 0.25))
versions <- sapply(c("lavaan", "semTools"), function(name) format(packageVersion(name)), simplify = FALSE)
jsonlite::write_json(list(versions = versions, sets = lapply(datasets, compute_reliability)), "reliability.json",
                     auto_unbox = TRUE, digits = 8)
