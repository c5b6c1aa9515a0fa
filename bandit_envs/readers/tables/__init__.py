"""Reading users' tables and turning their columns into features. Imports pyarrow."""

from bandit_envs.readers.tables.features import Feature, encode, fit_features, row_ids
from bandit_envs.readers.tables.reading import is_parquet, read_table
from bandit_envs.readers.tables.table import LIST_SEPARATOR, Table, as_columns

__all__ = [
    "LIST_SEPARATOR",
    "Feature",
    "Table",
    "as_columns",
    "encode",
    "fit_features",
    "is_parquet",
    "read_table",
    "row_ids",
]
