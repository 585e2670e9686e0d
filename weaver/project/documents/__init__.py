"""Reading the files that hold SQL: Tables, Views, Tests and Assumptions."""
