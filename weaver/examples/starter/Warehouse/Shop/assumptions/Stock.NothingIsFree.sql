/*
Assumption ID: Stock.NothingIsFree
Description: Every plant has a price. Any row that this finds is a violation.
*/
select Plant, Price from Stock.Plant where Price is null or Price <= 0
