"""From a `Table` to samples: column roles, encoding and scaling."""
