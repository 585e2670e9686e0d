"""From a plain query to the rows that a change in its inputs can affect. Nothing here touches a database."""
