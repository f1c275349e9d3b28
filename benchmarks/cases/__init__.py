"""One module of cases for each area of the product."""
