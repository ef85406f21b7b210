# Fits anchored, multigroup, partial-credit and multidimensional models with mirt, and computes its diagnostics.
# Usage: Rscript make_models.R DIRECTORY [SECTION ...]   (writes DIRECTORY/SECTION.json; all by default)
suppressMessages({library(mirt); library(jsonlite)})
setwd(commandArgs(TRUE)[1])
read_dataset <- function(name) read.csv(paste0(name, ".csv"))
STORED_ROWS <- 1:50
UNIDIMENSIONAL_GRID <- list(quadpts = 121, limit = 9)

fit_precisely <- function(fitter, ..., tol = 1e-7, grid = UNIDIMENSIONAL_GRID)
  fitter(..., TOL = tol, quadpts = grid$quadpts, verbose = FALSE, SE = TRUE, SE.type = "Oakes",
         technical = list(NCYCLES = 4000, theta_lim = c(-1, 1) * grid$limit))

# One row ("par" or "SE") of a group's coefficients. An absent parameter, and the SE of a fixed one, is NA.
extract_coefficients <- function(estimates, row) {
  items <- head(estimates, -1)
  names <- grep("^(a[0-9]|d|d[1-9]|g)$", unique(unlist(lapply(items, colnames))), value = TRUE)
  extract_column <- function(name)
    unname(sapply(items,
      function(item) if (name %in% colnames(item)) item[row, name] else NA))
  latent <- estimates$GroupPars[row, ]
  mean <- unname(latent[startsWith(names(latent), "MEAN")])
  cov <- diag(length(mean))
  cov[lower.tri(cov, diag = TRUE)] <- latent[startsWith(names(latent), "COV")]
  cov[upper.tri(cov)] <- t(cov)[upper.tri(cov)]
  list(items = sapply(names, extract_column, simplify = FALSE), latent_mean = I(mean), latent_cov = cov)
}
summarize_fit <- function(fit, group = NULL) {
  message("fitted in ", extract.mirt(fit, "iterations"), " cycles")
  estimates <- coef(fit, printSE = TRUE)
  if (!is.null(group)) estimates <- estimates[[group]]
  estimates <- lapply(estimates, function(table) {
    colnames(table) <- sub("logit\\(g\\)", "g", colnames(table))
    if ("g" %in% colnames(table)) table["par", "g"] <- plogis(table["par", "g"])
    table
  })
  c(list(log_likelihood = extract.mirt(fit, "logLik"), parameters = extract.mirt(fit, "nest"),
         converged = extract.mirt(fit, "converged")),
    extract_coefficients(estimates, "par"), list(se = extract_coefficients(estimates, "SE")))
}
compute_scores <- function(fit, methods, grid = UNIDIMENSIONAL_GRID) sapply(methods, simplify = FALSE,
    function(method) {
  traits <- seq_len(extract.mirt(fit, "nfact"))
  estimates <- suppressWarnings(fscores(fit, method = method,
      response.pattern = extract.mirt(fit, "data")[STORED_ROWS, ],
                                    quadpts = grid$quadpts, theta_lim = c(-1, 1) * grid$limit, gradtol = 1e-9))
  list(theta = unname(estimates[, traits]), se = unname(estimates[, length(traits) + traits]))
})
summarize_with_scores <- function(fit, methods, ...)
  c(summarize_fit(fit),
    list(scores = compute_scores(fit, methods, ...)))

ANCHOR_TYPES <- rep(c("2PL", "gpcm"), c(9, 3))
BOOKLET_TYPES <- rep(c("2PL", "gpcm"), c(10, 5))
sections <- list()

sections$anchors <- function() {
  y <- read_dataset("anchors"); anchor_values <- read_dataset("anchor_values")
  values <- mirt(y, 1, ANCHOR_TYPES, pars = "values")
  rows <- match(paste(anchor_values$item, anchor_values$name), paste(values$item, values$name))
  values$value[rows] <- anchor_values$value
  values$est[rows] <- FALSE
  values$est[values$item == "GROUP"] <- TRUE
  list(anchored = summarize_with_scores(fit_precisely(mirt, y, 1, ANCHOR_TYPES, pars = values,
      grid = list(quadpts = 161, limit = 12)), "EAP"))
}

sections$booklets <- function() {
  booklets <- read_dataset("booklets"); y <- booklets[1:15]
  groups <- fit_precisely(multipleGroup, y, 1, group = booklets$group, itemtype = BOOKLET_TYPES,
                  invariance = c("slopes", "intercepts", "free_means", "free_var"))
  types <- replace(BOOKLET_TYPES, 1:10, "3PL")
  values <- mirt(y, 1, types, pars = "values")
  values$value[values$name == "g"] <- 0.2
  values$est[values$name == "g"] <- FALSE
  list(one_group = summarize_with_scores(fit_precisely(mirt, y, 1, BOOKLET_TYPES), c("EAP", "MAP", "ML")),
       two_groups = summarize_fit(groups, "focal"),
       partial_credit = summarize_fit(fit_precisely(mirt, y, 1, "Rasch")),
       fixed_asymptote = summarize_fit(fit_precisely(mirt, y, 1, types, pars = values)))
}

compute_diagnostics <- function(y, types) {
  fit <- fit_precisely(mirt, y, 1, types)
  theta <- fscores(fit, method = "EAP", quadpts = UNIDIMENSIONAL_GRID$quadpts,
      theta_lim = c(-1, 1) * UNIDIMENSIONAL_GRID$limit)
  person_fit <- personfit(fit, Theta = theta)
  theta_points <- c(-3, -1.5, 0, 1, 2.5)
  items <- itemfit(fit, "infit", Theta = theta)[-1]
  if (!anyNA(y)) items <- cbind(items, itemfit(fit, "S_X2")[c("S_X2", "df.S_X2", "p.S_X2")])
  c(summarize_fit(fit), list(
    person_fit = c(list(theta = theta[STORED_ROWS]),
        as.list(person_fit[STORED_ROWS, c("Zh", "infit", "z.infit", "outfit")])),
    item_fit = as.list(items), information = list(theta = theta_points, test = testinfo(fit, matrix(theta_points))),
    marginal_rxx = marginal_rxx(fit)))
}
sections$diagnostics <- function()
  list(complete = compute_diagnostics(read_dataset("anchors"), ANCHOR_TYPES),
       missing = compute_diagnostics(read_dataset("booklets")[1:15], BOOKLET_TYPES))

sections$holman_glas <- function() {
  y <- read_dataset("rasch_responses"); f <- read_dataset("rasch_flags")
  y[f == 1] <- NA
  names(f) <- paste0("flag_", names(f))
  spec <- mirt.model("T = 1-20\nX = 21-40\nCOV = T*X, X*X")
  list(free_variance = summarize_fit(fit_precisely(mirt, cbind(y, f), spec, rep(c("2PL", "Rasch"), each = 20),
                                      tol = 1e-6, grid = list(quadpts = 51, limit = 8.5))))
}

sections$three_traits <- function() {
  loadings <- c(simple = "A = 1-6\nB = 7-12\nC = 13-18", cross_loading = "A = 1-6, 18\nB = 6-12\nC = 12-18")
  lapply(loadings, function(lines) {
    spec <- mirt.model(paste0(lines, "\nCOV = A*B*C"))
    fit <- fit_precisely(mirt, read_dataset("three_traits"), spec, "2PL", tol = 1e-5,
        grid = list(quadpts = 21, limit = 5))
    summarize_with_scores(fit, c("EAP", "MAP"), grid = list(quadpts = 41, limit = 6))
  })
}

selected_sections <- commandArgs(TRUE)[-1]
for (name in if (length(selected_sections)) selected_sections else names(sections))
  write_json(c(list(mirt = format(packageVersion("mirt"))), sections[[name]]()), paste0(name, ".json"),
             digits = 10, auto_unbox = TRUE, na = "null")
