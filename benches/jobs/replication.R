# One replication of the Rios and Deng study with mirt, lavaan and semTools at their defaults.
# Usage: Rscript replication.R DIRECTORY
# Reads effortful.csv, responses.csv and flags.csv; prints "name value" lines.
suppressMessages({library(mirt); library(lavaan)})
setwd(commandArgs(TRUE)[1])
effortful <- read.csv("effortful.csv")
responses <- read.csv("responses.csv")
flags <- read.csv("flags.csv")

print_value <- function(name, value) cat(name, format(value, digits = 12), "\n")
get_cpu_time <- function() sum(proc.time()[c("user.self", "sys.self")])
measure_time <- function(name, job) {
  start <- get_cpu_time()
  result <- suppressMessages(suppressWarnings(job))
  print_value(name, get_cpu_time() - start)
  result
}
fit_3pl <- function(y, ...) mirt(y, 1, "3PL", verbose = FALSE, ...)
compute_omega <- function(y) {
  fit <- cfa(paste("f =~", paste(names(y), collapse = "+")), y, ordered = TRUE, std.lv = TRUE,
             missing = "pairwise", estimator = "DWLS", se = "none", test = "none")
  as.numeric(semTools::compRelSEM(fit))
}

invisible(measure_time("replication_seconds", {
  masked <- responses
  masked[flags == 1] <- NA
  indicators <- flags[, colSums(flags) > 0]
  names(indicators) <- paste0("flag_", names(indicators))
  items <- ncol(masked)
  traits <- mirt.model(sprintf("T = 1-%d\nX = %d-%d\nCOV = T*X", items, items + 1, items + ncol(indicators)))

  baseline <- fit_3pl(effortful)
  naive <- fit_3pl(responses)
  moderated <- fit_3pl(masked)
  joint <- measure_time("holman_glas_seconds", mirt(cbind(masked, indicators), traits,
    c(rep("3PL", items), rep("Rasch", ncol(indicators))), verbose = FALSE))
  print_value("holman_glas_log_likelihood", extract.mirt(joint, "logLik"))

  # Under Holman-Glas, ML ability uses the responses alone.
  result <- coef(joint, simplify = TRUE)$items[1:items, ]
  values <- fit_3pl(masked, pars = "values")
  for (name in c("a1", "d", "g")) values$value[values$name == name] <- result[, name]
  values$est <- FALSE
  for (fit in list(naive, moderated, fit_3pl(masked, pars = values))) fscores(fit, method = "ML")

  compute_omega(effortful)
  compute_omega(masked)
  print_value("omega", measure_time("omega_seconds", compute_omega(responses)))
}))
