/*
Test ID: Sales.SeatsAgree
Description: The halls and the films account for the same number of seats.
*/
select sum(Seats) as Seats from Sales.Hall;

select sum(Seats) as Seats from Sales.Takings;
