/*
Test ID: Grain.Agrees
Description: Both tables hold the same sacks.
Primary key: No
*/
select No, Crop from Grain.Whole;
select No, Crop from Grain.Merged;
