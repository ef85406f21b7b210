# The comparison of forms on complete data. Differences are short minus long.
source("common.R")

data <- read.csv("six_form_complete.csv")
short <- as.numeric(data$condition == "short")
scales <- list(total = data[4:69], effort = data[70:74], importance = data[75:79])
total <- rowSums(scales$total)

compare_groups <- function(items) {
  score <- rowSums(items)
  summarize_group <- function(code) {
    group_scores <- score[short == code]
    list(n = length(group_scores), mean = mean(group_scores), sd = sd(group_scores),
        alpha = compute_alpha(cov(items[short == code, ])))
  }
  run_t_test <- function(equal) {
    test <- t.test(score[short == 1], score[short == 0], var.equal = equal)
    list(t = test$statistic, df = test$parameter, p = test$p.value, se = test$stderr, ci = c(test$conf.int))
  }
  model <- lm(score ~ short)
  levene <- anova(lm(abs(score - ave(score, short, FUN = median)) ~ short))
  list(
    long = summarize_group(0), short = summarize_group(1), t_pooled = run_t_test(TRUE), t_welch = run_t_test(FALSE),
    cohen_d = coef(model)[[2]] / sigma(model),
    levene_median = list(F = levene$F[1], df2 = levene$Df[2], p = levene$P[1]),
    feldt = run_feldt_test(c(summarize_group(0)$alpha, summarize_group(1)$alpha), c(216, 1027), ncol(items))
  )
}

classify_ets_delta <- function(delta, se, p) {
  if (abs(delta) < 1 || p >= .05) "A" else if (abs(delta) >= 1.5 && (abs(delta) - 1) / se > qnorm(.95)) "C" else "B"
}

compute_dif <- function(item) {
  y <- data[[item]]
  x <- total - mean(total)
  g <- short - mean(short)
  # glm's standard errors lag one step behind its estimates, so each model is fitted twice.
  control <- glm.control(1e-14, 100)
  fit <- \(model) glm(model, binomial, control = control, start = coef(glm(model, binomial, control = control)))
  fits <- lapply(c(y ~ x, y ~ x + g, y ~ x * g), fit)
  summarize_model <- function(index) {
    table <- unname(coef(summary(fits[[index]])))
    deviance_reduction <- deviance(fits[[index - 1]]) - deviance(fits[[index]])
    list(coef = table[, 1], se = table[, 2], p_wald = table[index + 1, 4], lr_chi2 = deviance_reduction)
  }
  uniform <- summarize_model(2)
  uniform$delta <- 2.35 * uniform$coef[3]
  uniform$ets <- classify_ets_delta(uniform$delta, 2.35 * uniform$se[3], uniform$p_wald)
  stratum_mask <- ave(total, total, FUN = length) > 1
  test <- mantelhaen.test(table(factor(short, 0:1)[stratum_mask], factor(y, 1:0)[stratum_mask],
      total[stratum_mask]) * 1)
  se <- diff(log(test$conf.int)) / (2 * qnorm(.975))
  delta <- -2.35 * log(test$estimate)
  mh <- list(
    odds_ratio = test$estimate, se_log_or = se, chi2 = test$statistic, p = test$p.value,
    delta = delta, ets = classify_ets_delta(delta, 2.35 * se, test$p.value)
  )
  list(item = item, uniform = uniform, nonuniform = summarize_model(3), mh = mh)
}

regression_summary <- summary(lm(total ~ rowSums(scales$effort) * short))
table <- unname(coef(regression_summary))
regression <- list(
  coef = table[, 1], se = table[, 2], p = table[, 4], r2 = regression_summary$r.squared,
  sigma = regression_summary$sigma, df = regression_summary$df[2]
)
results <- c(lapply(scales, compare_groups), list(regression = regression,
    dif = lapply(names(scales$total), compute_dif)))
save_reference(results, "ref_complete.json", "stats")
