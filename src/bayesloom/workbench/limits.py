"""What a request may ask of the server. docs/workbench.md lists these."""

UPLOAD_BYTES = 200_000_000
BODY_BYTES = 32_000_000  # of any other request
QUERY_OPERATIONS = 20_000_000_000  # of exact inference on one case
REQUEST_SECONDS = 60  # learning, fitting and scoring are jobs, which have no such limit
BATCH_ROWS = 100_000
BATCH_CELLS = 5_000_000  # in the question, and again in the answer
GRID_CELLS = 1_000_000
WORKERS = 4  # requests that compute at once; others wait
RUNNING_JOBS = 4
KEPT_MODELS, KEPT_NUMBERS = 64, 100_000_000
KEPT_TABLES = KEPT_JOBS = 16
