"""The networks that propose and score paths. Only `layout` imports without torch."""
