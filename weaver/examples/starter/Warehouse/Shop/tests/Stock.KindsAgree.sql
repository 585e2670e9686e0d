/*
Test ID: Stock.KindsAgree
Description: The summary has exactly the kinds that are on sale.
Primary key: Kind
*/
-- Expected
select distinct Kind from Stock.Plant;

-- Actual
select Kind from Stock.Kind;
