"""From a `Table` to a `Panel` of time series on a regular grid."""
