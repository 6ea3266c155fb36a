from typing import Annotated

import pandas as pd

from berry_tui.api import tool


@tool(read_only=True)
def totals(path: Annotated[str, "A CSV file with an `amount` column."], by: str = "region") -> dict:
    """Add up the amounts in a file of sales, for each value of the column `by`."""
    sales = pd.read_csv(path)
    return sales.groupby(by)["amount"].sum().to_dict()
