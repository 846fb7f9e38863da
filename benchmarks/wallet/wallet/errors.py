"""Why a request is refused. Each kind knows its HTTP status."""


class Refused(Exception):
    status = 400


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409
