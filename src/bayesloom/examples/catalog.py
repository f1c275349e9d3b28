"""The built-in examples, by name."""

from collections.abc import Callable
from typing import Any

from bayesloom.errors import UnknownName, suggestion
from bayesloom.model.network import BayesNet
from bayesloom.model.table import Table


def fish() -> BayesNet:
    pesticide = [[[0.3, 0.7], [0.6, 0.4], [0.8, 0.2]], [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]]]
    flow = [[[0.05, 0.95], [0.15, 0.85], [0.8, 0.2]], [[0.4, 0.6], [0.6, 0.4], [0.99, 0.01]]]
    trees = [
        [[0.2, 0.6, 0.2], [0.25, 0.6, 0.15], [0.3, 0.6, 0.1]],
        [[0.7, 0.25, 0.05], [0.8, 0.18, 0.02], [0.9, 0.09, 0.01]],
    ]
    abundance = [[[0.2, 0.4, 0.4], [0.01, 0.1, 0.89]], [[0.8, 0.15, 0.05], [0.05, 0.15, 0.8]]]
    return BayesNet(
        [
            Table("PesticideUse", ["High", "Low"], [0.9, 0.1]),
            Table("Drought", ["Yes", "No"], [0.5, 0.5]),
            Table("Rainfall", ["Below", "Average", "Above"], [0.1, 0.7, 0.2]),
            Table("PesticideInRiver", ["High", "Low"], pesticide, ["PesticideUse", "Rainfall"]),
            Table("RiverFlow", ["Good", "Poor"], flow, ["Drought", "Rainfall"]),
            Table("TreeCondition", ["Good", "Damaged", "Dead"], trees, ["Drought", "Rainfall"]),
            Table("FishAbundance", ["High", "Medium", "Low"], abundance, ["PesticideInRiver", "RiverFlow"]),
        ],
        name="fish",
        description="How weather and pesticide affect a river's fish, after Nicholson, Woodberry and Twardy.",
    )


def back_pain() -> BayesNet:
    states = ["yes", "no"]
    return BayesNet(
        [
            Table("Chair", states, [0.8, 0.2]),
            Table("Sport", states, [0.02, 0.98]),
            Table("Worker", states, [[0.9, 0.1], [0.01, 0.99]], ["Chair"]),
            Table("Back", states, [[[0.9, 0.1], [0.2, 0.8]], [[0.9, 0.1], [0.01, 0.99]]], ["Chair", "Sport"]),
            Table("Ache", states, [[0.7, 0.3], [0.1, 0.9]], ["Back"]),
        ],
        name="back_pain",
        description="A bad chair or sport may hurt a back. The numbers are illustrative.",
    )


def jars() -> BayesNet:
    return BayesNet(
        [
            Table("Jar", ["first", "second"], [0.5, 0.5]),
            Table("Ball", ["blue", "red", "green"], [[3 / 9, 2 / 9, 4 / 9], [1 / 8, 4 / 8, 3 / 8]], ["Jar"]),
        ],
        name="jars",
        description="Pick one of two jars, and draw a ball from it.",
    )


def dinner() -> Any:
    import polars

    rows = [
        ("Clear", "Evening", "Weekend", "Cooks"),
        ("Cloudy", "Night", "Weekday", "Orders"),
        ("Rainy", "Night", "Weekday", "Orders"),
        ("Rainy", "Midday", "Weekday", "Orders"),
        ("Cloudy", "Midday", "Weekend", "Cooks"),
        ("Clear", "Night", "Weekend", "Cooks"),
        ("Snowy", "Evening", "Weekend", "Orders"),
        ("Clear", "Night", "Weekday", "Cooks"),
        ("Clear", "Midnight", "Weekend", "Orders"),
    ]
    return polars.DataFrame(rows, ["Weather", "Time", "Day", "Dinner"], orient="row")


NETWORKS: dict[str, Callable[[], BayesNet]] = {"fish": fish, "back_pain": back_pain, "jars": jars}
TABLES: dict[str, Callable[[], Any]] = {"dinner": dinner}


def example(name: str) -> Any:
    """The network "fish", "back_pain" or "jars", or the table "dinner" as a Polars frame.

    >>> bl.example("jars")["Ball"].states
    ('blue', 'red', 'green')
    """
    examples = NETWORKS | TABLES
    if name not in examples:
        raise UnknownName(f"There is no built-in example {name!r}. {suggestion(name, examples)}")
    return examples[name]()
