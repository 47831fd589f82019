"""Why a request is refused."""


class InvalidRequestError(ValueError):
    pass
