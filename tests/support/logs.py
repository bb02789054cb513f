"""What tfcompat has logged."""


def warnings_in(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "tfcompat" and r.levelno >= 30]
