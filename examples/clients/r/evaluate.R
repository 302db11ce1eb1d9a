# Tests a model's features against people's RDMs, through the command line. Needs jsonlite.
#
#   Rscript evaluate.R people.csv features.csv

# Runs `likeness ... --json`. Its notes and errors appear on the console.
likeness <- function(...) {
  output <- suppressWarnings(system2("likeness", shQuote(c(..., "--json")), stdout = TRUE))
  if (!is.null(attr(output, "status"))) stop("likeness failed", call. = FALSE)
  jsonlite::fromJSON(output, simplifyDataFrame = FALSE)
}

files <- commandArgs(trailingOnly = TRUE)

# From R: a matrix, whose row names are the stimulus ids.
table <- read.csv(files[2], colClasses = "character", check.names = FALSE)
features <- sapply(table[-1], as.numeric)
rownames(features) <- table[[1]]
sent <- tempfile(fileext = ".csv")
write.csv(data.frame(id = rownames(features), features), sent, row.names = FALSE)

# To R, as JSON: an RDM's pairs are in the order of a dist object.
rdm <- likeness("rdm", sent, "--distance", "correlation")$outputs[[1]]
ids <- rdm$dimensions[[1]]$labels
distances <- structure(rdm$values, Size = length(ids), Labels = ids, class = "dist")
stopifnot(all.equal(as.matrix(distances), 1 - cor(t(features[ids, ])), tolerance = 1e-6))

# To R, as CSV: each table of a result is a data frame.
received <- tempfile(fileext = ".csv")
model <- paste0("model=", rdm$digest)
result <- likeness("evaluate", "--data", files[1], "--model", model, "--out", received)
scores <- read.csv(sub("csv$", "participants.csv", received))

message(result$finding)
message(nrow(scores), " participants were scored.")
write.csv(read.csv(received), stdout(), row.names = FALSE)
