"""The page set on disk, its contact sheet and its Parquet files."""
