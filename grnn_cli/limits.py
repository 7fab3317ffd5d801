"""Size limits. Larger input is rejected before any slow work starts."""

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_FILE_BYTES = 4 * 2**30  # after decompression
MAX_CATEGORIES = 1_000  # of one feature, or classes of the target
MAX_CELLS = 200_000_000  # rows times columns, after one-hot encoding
MAX_WEIGHTS = 5_000_000  # of one network
MAX_HORIZON = 10_000
MAX_MODEL_BYTES = 8 * 2**30
MAX_LAG = 10_000
MAX_TRAINER_BYTES = 2**30  # for the Gauss-Newton matrix of `lm` and `bayes`
MAX_GENES = 50_000_000  # in a whole population
MAX_FULL_METRIC_INPUTS = 1_000  # for --widths full
