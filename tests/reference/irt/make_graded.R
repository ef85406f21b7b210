# Simulates graded responses and fits them with mirt.
# Usage: Rscript make_graded.R OUTPUT_DIRECTORY   (writes graded.csv, graded_traits.csv and graded.json)
suppressMessages({library(mirt); library(jsonlite)})
setwd(commandArgs(TRUE)[1])
set.seed(2028)
SCORED_ROWS <- 1:50

# Draws scores with P(y >= k) = plogis(z + d_k), where z has a column per item.
draw_scores <- function(z, max_scores) {
  scores <- sapply(seq_along(max_scores), function(j) {
    intercepts <- -1.3 * qlogis(seq_len(max_scores[j]) / (max_scores[j] + 1)) + runif(1, -1, 1)
    rowSums(outer(z[, j] + rlogis(nrow(z)), intercepts, "+") > 0)
  })
  setNames(as.data.frame(scores), paste0("i", seq_along(max_scores)))
}

fit_precisely <- function(fitter, ..., node_count = 121, limit = 8)
  fitter(..., TOL = 1e-7, quadpts = node_count, verbose = FALSE, SE = TRUE, SE.type = "Oakes",
         technical = list(NCYCLES = 4000, theta_lim = c(-limit, limit)))

# Returns one row ("par" or "SE") of the coefficients, with NA where an item lacks a parameter.
extract_coefficients <- function(tables, row) {
  items <- head(tables, -1)
  names <- grep("^(a[0-9]|d|d[1-9])$", unique(unlist(lapply(items, colnames))), value = TRUE)
  extract_column <- function(name)
    unname(sapply(items, function(item) if (name %in% colnames(item)) item[row, name] else NA))
  list(items = sapply(names, extract_column, simplify = FALSE), latent = as.list(tables$GroupPars[row, ]))
}

describe_fit <- function(fit, group = NULL) {
  stopifnot(extract.mirt(fit, "converged"))
  tables <- coef(fit, printSE = TRUE)
  if (!is.null(group)) tables <- tables[[group]]
  c(list(log_likelihood = extract.mirt(fit, "logLik"), parameters = extract.mirt(fit, "nest")),
    extract_coefficients(tables, "par"), list(se = extract_coefficients(tables, "SE")))
}

describe_with_scores <- function(fit, methods, node_count = 121) {
  traits <- seq_len(extract.mirt(fit, "nfact"))
  compute_scores <- function(method) {
    scores <- suppressWarnings(fscores(fit, method = method, quadpts = node_count, theta_lim = c(-8, 8),
                                       response.pattern = extract.mirt(fit, "data")[SCORED_ROWS, ], gradtol = 1e-9))
    list(theta = unname(scores[, traits]), se = unname(scores[, length(traits) + traits]))
  }
  c(describe_fit(fit), list(scores = sapply(methods, compute_scores, simplify = FALSE)))
}

# One trait. Items 1 and 2 are binary, item 5 has a negative slope, and the second half lacks 20% of its cells.
group <- rep(c("base", "focal"), 400)
theta <- ifelse(group == "base", rnorm(800), rnorm(800, 0.5, 1.2))
slopes <- runif(10, 0.8, 2) * replace(rep(1, 10), 5, -1)
y <- draw_scores(outer(theta, slopes), c(1, 1, 2, 3, 3, 4, 4, 4, 6, 3))
y[row(y) > 400 & runif(8000) < 0.2] <- NA
write.csv(cbind(y, group), "graded.csv", row.names = FALSE, na = "", quote = FALSE)
graded_types <- rep(c("2PL", "graded"), c(2, 8))

results <- list(mirt_version = format(packageVersion("mirt")))
complete <- fit_precisely(mirt, y[1:400, ], 1, graded_types)
information_thetas <- c(-6, -1.5, 0, 1, 4)
results$complete <- c(
  describe_with_scores(complete, c("EAP", "MAP", "ML", "WLE")),
  list(information = list(theta = information_thetas, test = testinfo(complete, matrix(information_thetas)))))
results$missing <- describe_fit(fit_precisely(mirt, y, 1, graded_types))
results$mixed <- describe_with_scores(fit_precisely(mirt, y, 1, replace(graded_types, c(3, 7, 10), "gpcm")), "EAP")
results$groups <- describe_fit(
  fit_precisely(multipleGroup, y, 1, group = group, itemtype = graded_types,
                invariance = c("slopes", "intercepts", "free_means", "free_var")), "focal")

# Item 6 is fixed, and so are the first and last intercepts of item 9.
values <- mirt(y, 1, graded_types, pars = "values")
fixed_rows <- match(c("i6 a1", paste0("i6 d", 1:4), "i9 d1", "i9 d6"), paste(values$item, values$name))
values$value[values$item == "i9" & startsWith(values$name, "d")] <- seq(2.5, -2.5, length.out = 6)
values$value[fixed_rows] <- c(1.2, 1.8, 0.5, -0.5, -1.8, 2.5, -2.5)
values$est[fixed_rows] <- FALSE
values$est[values$item == "GROUP"] <- TRUE
results$anchored <- describe_fit(fit_precisely(mirt, y, 1, graded_types, pars = values, node_count = 161, limit = 11))

# Two traits with correlation 0.5. Item 5 loads on both.
thetas <- matrix(rnorm(1200), 600) %*% chol(matrix(c(1, 0.5, 0.5, 1), 2))
slopes <- rbind(1:9 <= 5, 1:9 >= 5) * runif(18, 0.9, 1.8)
y <- draw_scores(thetas %*% slopes, rep(c(3, 2, 4), 3))
write.csv(y, "graded_traits.csv", row.names = FALSE, quote = FALSE)
traits <- fit_precisely(mirt, y, mirt.model("A = 1-5\nB = 5-9\nCOV = A*B"), "graded", node_count = 41, limit = 6)
results$traits <- describe_with_scores(traits, "EAP", node_count = 61)

write_json(results, "graded.json", digits = 7, auto_unbox = TRUE, na = "null")
