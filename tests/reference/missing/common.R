# Functions common to the reference scripts.
suppressMessages(library(norm))

save_reference <- function(results, file, packages) {
  versions <- c(list(R = R.version.string), sapply(packages, \(name) format(packageVersion(name)), simplify = FALSE))
  jsonlite::write_json(c(list(versions = versions), results), file, digits = I(12), auto_unbox = TRUE, na = "null")
}

read_responses <- function(condition) {
  data <- read.csv("six_form.csv")
  as.matrix(data[data$condition == condition, -(1:3)]) * 1
}

# norm codes a pattern as a 32-bit integer, which overflows past 31 columns. Rank the patterns instead.
prepare_data <- norm::prelim.norm
statements <- as.list(body(prepare_data))
coding_index <- which(sapply(statements, \(step) grepl("^mdp <- as.integer", deparse(step)[1])))
stopifnot(length(coding_index) == 1)
statements[[coding_index]] <- quote(mdp <- as.integer(factor(apply(r[, p:1, drop = FALSE], 1, paste, collapse = ""))))
body(prepare_data) <- as.call(statements)

# On norm's standardised scale.
build_ridge_prior <- function(prepared, weight) list(0, weight, rep(0, prepared$p), weight * diag(prepared$p))

compute_alpha <- function(cov) ncol(cov) / (ncol(cov) - 1) * (1 - sum(diag(cov)) / sum(cov))

run_feldt_test <- function(alpha, n, items) {
  effective_n <- (items - 1) * n / (items + 1)
  root <- (1 - alpha)^(-1 / 3)
  chi2 <- sum((root - mean(root))^2) / mean(2 * root^2 / (9 * (effective_n - 1)))
  df <- length(alpha) - 1
  list(alpha = alpha, n = n, items = items, chi2 = chi2, df = df, p = pchisq(chi2, df, lower.tail = FALSE))
}
