/*
Assumption ID: Grain.NoneEmpty
Description: Every sack weighs something.
*/
select No from Grain.Merged where Kilos <= 0
