"""The one copy of the path code: a process fills the dates that a product declares."""
