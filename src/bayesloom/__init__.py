"""Bayesian networks for Python.

>>> net = bl.BayesNet([
...     bl.Table("Rain", ["yes", "no"], [0.2, 0.8]),
...     bl.Table("Wet", ["yes", "no"], {"yes": [0.9, 0.1], "no": [0.1, 0.9]}, parents=["Rain"]),
... ])
>>> round(bl.query(net, {"Wet": "yes"})["Rain"]["yes"], 4)
0.6923
"""

import lazy_loader

# The public names are listed in __init__.pyi; each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
