"""The stated limits on what is read from a user. Each is far above real use."""

FILE_BYTES = 2 * 1024 * 1024
SQL_NESTING = 100  # parentheses, and separately IF, WHILE and BEGIN
YAML_CHARACTERS = 512 * 1024
YAML_NESTING = 20
YAML_ALIASES = 1_000
YAML_VALUES = 50_000  # counting each alias as a copy of what it stands for
NAME_PATTERNS = 100
NAME_PATTERN_CHARACTERS = 1_000
# For a Source's Files
LISTED_FILES = 100_000  # that one pattern matches
DATA_FILE_BYTES = 20 * 2**30  # once it is unzipped
DATA_LINE_CHARACTERS = 16_000_000
