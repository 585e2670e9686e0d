"""An author's SQL as steps: as written where the engine speaks its language, and translated where not."""
