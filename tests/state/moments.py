from datetime import UTC, datetime, timedelta


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)
