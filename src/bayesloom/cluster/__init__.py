"""Tables on a Dask cluster, as one more source of statistics."""
