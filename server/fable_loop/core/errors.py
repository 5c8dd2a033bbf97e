"""The errors that fronts show to people and models as they are."""


class FableLoopError(Exception):
    """Its text says what is wrong and the smallest fix."""


class Refusal(FableLoopError):
    """The request was not accepted, and nothing ran."""


class StoreError(FableLoopError):
    """The store cannot be read or written. Nothing in it was changed."""
