# Fits one model with mirt at its defaults.
# Usage: Rscript models.R DIRECTORY MODEL
# Reads responses.csv and, as the model needs them, persons.csv, anchors.csv and traits.txt; prints "name value" lines.
suppressMessages(library(mirt))
setwd(commandArgs(TRUE)[1])
y <- read.csv("responses.csv")
fit <- function(...) mirt(y, ..., verbose = FALSE)

fit_anchored <- function() {
  anchors <- read.csv("anchors.csv")
  values <- fit(1, "2PL", pars = "values")
  for (name in c("a1", "d")) {
    rows <- which(values$name == name)[seq_len(nrow(anchors))]
    values$value[rows] <- anchors[[name]]
    values$est[rows] <- FALSE
  }
  values$est[values$item == "GROUP"] <- TRUE
  fit(1, "2PL", pars = values)
}

job <- switch(commandArgs(TRUE)[2],
  gpcm = function() fit(1, "gpcm"),
  chance = function() fit(1, "2PL", guess = 0.2),
  groups = function() multipleGroup(y, 1, read.csv("persons.csv")$group, verbose = FALSE,
                                    invariance = c("slopes", "intercepts", "free_means", "free_var")),
  weights = function() fit(1, "2PL", survey.weights = read.csv("persons.csv")$weight),
  anchors = fit_anchored,
  traits = function() fit(mirt.model(file = "traits.txt"), "2PL"),
  mixture = function() fit(1, "3PL"))

invisible(mirt(expand.table(LSAT7), 1, verbose = FALSE))  # Warm-up: loads and byte-compiles mirt.
seconds <- system.time(result <- suppressMessages(suppressWarnings(job())))
cat("seconds", seconds[["user.self"]] + seconds[["sys.self"]], "\n")
cat("log_likelihood", format(extract.mirt(result, "logLik"), digits = 12), "\n")
