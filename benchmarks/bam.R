# Read a timing study and fit one interview hazard with mgcv's bam, the fastest R fitter that we found for it.
# Usage: Rscript bam.R FOLDER OUT.csv      Prints the seconds for the fit, and for reading and fitting.
suppressMessages({
  library(data.table)
  library(mgcv)
})
arguments <- commandArgs(trailingOnly = TRUE)
clock <- function() proc.time()[["elapsed"]]
table_of <- function(file) {
  fread(file.path(arguments[1], file), colClasses = list(character = "case_id"), stringsAsFactors = TRUE)
}

opened <- clock()
attempts <- table_of("calls.csv")
attempts[, log_attempt := log(rowid(case_id))]
attempts <- table_of("frame.csv")[attempts, on = "case_id"]
attempts[, c("interviewed", "evening", "age") := .(+(result == "interview"), +(hour(timestamp) >= 17), (age - 50) / 20)]

read <- clock()
model <- bam(
  interviewed ~ region + dwelling + tenure + age + density + size + mode + evening + log_attempt +
    s(interviewer, bs = "re") + s(psu, bs = "re"),
  family = binomial, data = attempts, discrete = TRUE, nthreads = 2
)
cat(clock() - read, clock() - opened, "\n")

fixed <- seq_len(model$nsdf)
fwrite(list(term = names(coef(model))[fixed], estimate = coef(model)[fixed], se = sqrt(diag(model$Vp))[fixed]), arguments[2])
