-- Each case: the body before; the body after, or "same"; the changed columns upstream; the columns affected.
-- "rows" means that more than columns may change. A fifth line gives a language other than T-SQL.

select Id, Crop from G.Sack
same
note
-

select Id, Note as Remark, len(Note) as Size from G.Sack
same
note
remark size

select Id from G.Sack where Note is null
same
note
rows

select Id from G.Sack
same
sack
-

select * from G.Sack
same
note
note

select s.*, 1 as One from G.Sack as s
same
note
note

select distinct * from G.Sack
same
note
rows

select distinct Id, Note from G.Sack
same
note
rows

select Crop, count(*) as N, sum(Kg * 2) as Kg from G.Sack where exists (select * from G.Bin) group by Crop
same
note
-

select Id, checksum(*) as Sum from G.Sack
same
note
rows

select Id from (select top 5 * from G.Sack) as q
same
note
note

select Id from G.Sack where Id in (select * from G.Bin)
same
note
rows

with c as (select Id, Note as Remark from G.Sack) select Id from c where Remark = 'x'
same
note
rows

with c (A, B) as (select * from G.Sack) select A, B from c
same
note
rows

select A from (select Note, Id from G.Sack) as q (A, B)
same
note
rows

select Id, Crop from G.Sack union all select Id, Note from G.Bin
same
note
rows

select Id, Note from G.Sack union select Id, Note from G.Bin
same
note
rows

select * from G.Sack union all select * from G.Bin
same
note
rows

select top 3 Id, Note from G.Sack order by 2
same
note
rows

select Id, (select max(Note) from G.Bin) as Top_ from G.Sack
same
note
top_

select Id from G.Sack where Crop is distinct from Note
same
note
rows

declare @n int; select @n = Note from G.Bin; select Id from G.Sack where Id = @n
same
note
rows

create table #t (A int); insert into #t select * from G.Bin; select A from #t
same
note
rows

exec ('select 1'); select Id from G.Sack
same
note
rows

select Id, Rye from G.Sack pivot (sum(Kg) for Crop in (Rye)) as p
same
note
rows

select Id from G.Sack where Crop = 'Rye'
select Id, Crop from G.Sack where Crop = 'Rye'
-
crop

select Id, Crop, Kg from G.Sack
select Id, Kg * 1000 as Kg from G.Sack
-
crop kg

select Id, Kg from G.Sack
select Id, Kg from G.Sack where Kg > 0
-
rows

select Id, Kg from G.Sack
select Kg, Id from G.Sack
-
rows

select distinct Id from G.Sack
select distinct Id, Crop from G.Sack
-
rows

select top 1 Id, Kg as Size from G.Sack order by Size
select top 1 Id, -Kg as Size from G.Sack order by Size
-
rows

select 1 as Id from G.Sack
select 1 as Id, count(*) as N from G.Sack
-
rows

with a as (select Id from G.Sack union all select Id from G.Bin) select Id, Id + 1 as Next_ from a
with a as (select Id, Note from G.Sack union all select Id, Note from G.Bin) select Id, Note, Id + 1 as Next_ from a
note
note

with a as (select Id, Kg from G.Sack) select Id, Kg * 2 as Twice from a
with a as (select Id, Kg + 1 as Kg from G.Sack) select Id, Kg * 2 as Twice from a
-
kg twice

select s.Id from G.Sack as s join G.Bin b using (Id)
same
note
-
duckdb

select s.Id, to_json(s) as Whole from G.Sack as s
same
note
rows
postgres

select b from G.Sack as s (a, b)
same
note
rows
postgres

from G.Sack
same
note
rows
duckdb

select Id from G.Sack natural join G.Bin
same
note
rows
postgres

select Id from G.Sack
select Id, unnest(Tags) as Tag from G.Sack
-
rows
duckdb

select Id, sum(Kg) as Kg from G.Sack group by all
select Id, Crop, sum(Kg) as Kg from G.Sack group by all
-
rows
duckdb

with c as (select s.Id, s.Kg from G.Sack s join G.Bin b on b.Id = s.Id) select Id, Kg * 2 as Twice from c
with c as (select s.Id, b.Kg from G.Sack s join G.Bin b on b.Id = s.Id) select Id, Kg * 2 as Twice from c
-
kg twice

select Id, dbo.WeightOf(Id) as Weight from G.Sack
same
kg
rows

select b.Id, to_jsonb(s) as Whole from G.Bin b, G.Sack s
same
kg
rows
postgres

select b.Id, w from G.Bin b, G.Sack x (i, w)
same
kg
rows
postgres
