-- The tables and views are in shop.py. Each case is a query, after a line with its key and any other language.
-- Then comes what is found:
--   scope:    the key columns by which changes are traced, or "none"
--   <input>:  "direct", the inputs that are looked up for it, or "whole" with a word of the reason
--   filtered: the inputs of which the narrowed query reads only a part

-- key: id int
select id, kilos * 2 as double_kilos from farm.line where kilos > 0
-- scope: id; line: direct; filtered: line

-- key: id int
select l.id, s.day, c.family from farm.line as l join farm.sale as s on s.sale = l.sale join farm.crop as c on c.crop = l.crop
-- scope: id; line: direct; sale: line; crop: line; filtered: line

-- key: id int
select l.id, t.region from farm.line l left join farm.sale s on s.sale = l.sale left join farm.shop p on p.shop = s.shop left join farm.town t on t.town = p.town
-- scope: id; line: direct; sale: line; shop: sale line; town: shop sale line; filtered: line

-- key: id int
select id, day from farm.line, farm.sale where line.sale = sale.sale
-- scope: id; line: direct; sale: line; filtered: line

-- key: sale int, id int
select s.sale, l.id from farm.sale as s join farm.line as l on l.sale = s.sale
-- scope: sale id; sale: line; line: direct; filtered: sale line

-- key: id int
select l.id, s.day from farm.sale as s right join farm.line as l on l.sale = s.sale
-- scope: id; sale: line; line: direct; filtered: line

-- key: shop int
select coalesce(a.shop, b.town) as shop from farm.shop as a full join farm.town as b on a.shop = b.town
-- scope: shop; shop: town; town: shop; filtered:

-- key: shop int
select a.shop, b.label from farm.shop as a join farm.shop as b on b.shop = a.town
-- scope: shop; shop: shop; filtered: shop

-- key: id int
select l.id, s.day from farm.line as l join farm.sale as s on s.sale <= l.sale
-- scope: id; line: direct; sale: whole no equality; filtered: line

-- key: id int
select l.id, s.day from farm.line as l join farm.sale as s on s.sale = l.sale or s.shop = l.kilos
-- scope: id; line: direct; sale: whole no equality; filtered: line

-- key: id int
select l.id, s.day from farm.line as l join farm.sale as s on s.sale = l.sale / 10 and s.day > '2020-01-01'
-- scope: id; line: direct; sale: line; filtered: line

-- key: id int
select l.id from farm.line as l join farm.crop as c on c.crop = l.crop collate Latin1_General_CI_AS
-- scope: id; line: direct; crop: whole no equality; filtered: line

-- key: day date, family varchar(max)
select s.day, c.family, sum(l.kilos) as kilos from farm.line l join farm.sale s on s.sale = l.sale join farm.crop c on c.crop = l.crop group by s.day, c.family having count(*) > 1
-- scope: day family; line: sale crop; sale: line crop; crop: line sale; filtered: sale crop

-- key: day date, family varchar(max)
select s.day, coalesce(c.family, 'None') as family, count(*) as n from farm.line l join farm.sale s on s.sale = l.sale left join farm.crop c on c.crop = l.crop group by s.day, coalesce(c.family, 'None')
-- scope: day; line: sale; sale: direct; crop: line sale; filtered: sale

-- key: family varchar(max)
select coalesce(c.family, 'None') as family, count(*) as n from farm.line l left join farm.crop c on c.crop = l.crop group by coalesce(c.family, 'None')
-- scope: family; line: crop; crop: direct; filtered:

-- key: month date
select datefromparts(year(at), month(at), 1) as month, count(*) as n from farm.sale group by year(at), month(at)
-- scope: month; sale: direct; filtered: sale

-- key: code varchar(max)
select upper(code) as code, count(*) as n from farm.sale group by upper(code)
-- scope: code; sale: direct; filtered: sale

-- key: code varchar(max)
select code + '!' as code, count(*) as n from farm.sale group by code
-- scope: none; sale: whole cannot be worked out

-- key: code varchar(max)
-- language: duckdb
select code || '!' as code, count(*) as n from farm.sale group by all
-- scope: code; sale: direct; filtered: sale

-- key: hash varbinary(max)
select hash, count(*) as n from farm.crop group by hash
-- scope: none; crop: whole cannot be worked out

-- key: hash varbinary(max)
select hash, family from farm.crop
-- scope: hash; crop: direct; filtered: crop

-- key: n int
select count(*) as n, max(shop) as shop from farm.sale
-- scope: none; sale: whole no GROUP BY

-- key: shop int
select shop, count(*) as n from farm.sale group by rollup (shop)
-- scope: none; sale: whole ROLLUP

-- key: shop int
select shop, count(*) as n from farm.sale group by shop with rollup
-- scope: none; sale: whole ROLLUP

-- key: shop int
select shop, count(*) as n from farm.sale where sale > 5 group by all shop
-- scope: none; sale: whole GROUP BY ALL

-- key: shop int
select shop, day from (select *, row_number() over (partition by shop order by at desc) as place from farm.sale) as r where place = 1
-- scope: shop; sale: direct; filtered: sale

-- key: shop int
-- language: duckdb
select shop, day from farm.sale qualify row_number() over (partition by shop order by "at" desc) = 1
-- scope: shop; sale: direct; filtered: sale

-- key: shop int
-- language: postgres
select distinct on (shop) shop, day from farm.sale order by shop, at desc
-- scope: shop; sale: direct; filtered: sale

-- key: sale int
select sale, count(*) over w as so_far from farm.sale window w as (partition by shop order by at)
-- scope: sale; sale: sale; filtered: sale

-- key: sale int
select sale, rank() over (order by at) as place from farm.sale
-- scope: none; sale: whole no PARTITION BY

-- key: shop int
select distinct shop, count(*) over (partition by shop) as a, count(*) over () as b from farm.sale
-- scope: none; sale: whole no PARTITION BY

-- key: sale int
select top 10 sale from farm.sale order by at
-- scope: none; sale: whole TOP

-- key: sale int
-- language: postgres
select sale from farm.sale order by at limit 10
-- scope: none; sale: whole LIMIT

-- key: shop int
select p.shop from farm.shop as p where not exists (select 1 from farm.sale as s where s.shop = p.shop)
-- scope: shop; shop: direct; sale: direct; filtered: shop sale

-- key: shop int
select shop from farm.shop where town in (select town from farm.town where region = 'North')
-- scope: shop; shop: direct; town: shop; filtered: shop

-- key: shop int
select shop from farm.shop where town not in (select town from farm.town)
-- scope: shop; shop: direct; town: whole NOT IN; filtered: shop

-- key: id int
select id, kilos - (select avg(kilos) from farm.line) as excess from farm.line
-- scope: none; line: whole subquery

-- key: sale int
select s.sale, (select sum(kilos) from farm.line as l where l.sale = s.sale) as kilos from farm.sale as s
-- scope: sale; sale: direct; line: direct; filtered: line sale

-- key: shop int
select p.shop, last.day from farm.shop as p outer apply (select top 1 day from farm.sale as s where s.shop = p.shop order by at desc) as last
-- scope: shop; shop: direct; sale: direct; filtered: shop sale

-- key: sale int, value varchar(max)
select s.sale, part.value from farm.sale as s cross apply string_split(s.code, '-') as part
-- scope: sale; sale: direct; filtered: sale

-- key: kind varchar(max), id int
select 'shop' as kind, shop as id from farm.shop union all select 'town', town from farm.town
-- scope: kind id; shop: direct; town: direct; filtered: shop town

-- key: id varchar(max)
select concat('S', shop) as id from farm.shop union all select concat('T', town) from farm.town
-- scope: id; shop: direct; town: direct; filtered: shop town

-- key: id int
select shop as id from farm.shop union all select code from farm.sale
-- scope: none; shop: whole worked out; sale: whole worked out

-- key: shop int
select shop from farm.shop except select shop from farm.sale
-- scope: shop; shop: direct; sale: direct; filtered: shop sale

-- key: day date
select day, kilos from farm.daily
-- scope: day; line: sale; sale: direct; filtered: line sale

-- key: shop int
with n (shop, sales) as (select shop, count(*) from farm.sale group by shop) select p.shop, a.sales, b.sales as near from farm.shop p join n as a on a.shop = p.shop join n as b on b.shop = p.town
-- scope: shop; sale: shop; shop: direct; filtered: shop sale

-- key: shop int
with up as (select shop, town from farm.shop union all select up.shop, p.town from up join farm.shop as p on p.shop = up.town) select shop, max(town) as town from up group by shop
-- scope: none; shop: whole recursive

-- key: shop int
select shop, [a] from (select shop, code, sale from farm.sale) as s pivot (count(sale) for code in ([a])) as p
-- scope: none; sale: whole PIVOT

-- key: id int
-- language: postgres
select id, day from farm.line join farm.sale using (sale)
-- scope: id; line: direct; sale: line; filtered: line

-- key: id int
-- language: duckdb
select l.id, s.day from farm.line as l asof join farm.sale as s on l.sale >= s.sale
-- scope: none; line: whole ASOF; sale: whole ASOF

-- key: id int
-- language: duckdb
select * replace (id + kilos as id) from farm.line
-- scope: none; line: whole worked out

-- key: sale int
select c.sale from farm.shop as a, farm.town as b right join farm.sale as c on c.shop = b.town
-- scope: sale; shop: whole no equality; town: sale; sale: direct; filtered: sale

-- key: id int
select farm.line.id from farm.line with (nolock)
-- scope: id; line: direct; filtered:

-- key: 1 int
select 1 as [1], max(kilos) as most from farm.line group by sale
-- scope: none; line: whole worked out

-- key: code varchar(max)
select upper(code)+'-'+code as code, count(*) as n from farm.sale group by UPPER( code ) + '-' + code
-- scope: code; sale: direct; filtered: sale

-- key: code varchar(max)
select code + 'a' as code, count(*) as n from farm.sale group by code + 'A', code
-- scope: none; sale: whole worked out

-- key: family varchar(max)
select isnull(family, 'none') as family, count(*) as n from ((select crop as c, family from farm.crop) b right join farm.line l on l.crop = b.c) group by isnull(family, 'none')
-- scope: family; crop: direct; line: crop; filtered:

-- key: id int
select l.id from farm.line as l join farm.sale as s on s.code is not distinct from l.crop
-- scope: id; line: direct; sale: line; filtered: line

-- key: crop varchar(max)
-- language: duckdb
select lower(crop) as crop, sum(kilos) as kilos from farm.line group by 1 having crop in (select crop from farm.crop)
-- scope: crop; line: direct; crop: whole subquery; filtered: line

-- key: c varchar(max)
-- language: duckdb
select lower(crop) as c, id from farm.line qualify row_number() over (partition by c order by id) = 1
-- scope: c; line: direct; filtered: line

-- key: id int
-- language: duckdb
select * exclude (ratio) from farm.line
-- scope: id; line: direct; filtered: line

-- key: at date
-- language: postgres
select distinct on (at) at::date, sale from farm.sale order by at, sale desc
-- scope: at; sale: direct; filtered: sale

-- key: code varchar(max)
-- language: duckdb
select distinct on ((code)) lower(code) as code, sale from farm.sale order by 1, sale
-- scope: code; sale: direct; filtered: sale

-- key: shop int
-- language: postgres
select distinct on (1) s.shop as shop, day from farm.sale as s order by 1, at desc
-- scope: shop; sale: direct; filtered: sale

-- key: crop varchar(max)
-- language: postgres
select c.crop, (select count(*) from farm.line as l join (select family::text from farm.crop) as q on l.crop = family) as n from farm.crop as c
-- scope: none; line: whole subquery; crop: whole subquery

-- key: shop int
-- language: postgres
select p.shop, (select count(*) from (select sale as "Town" from farm.sale) as q where town = p.shop) as n from farm.shop as p
-- scope: shop; sale: whole subquery; shop: direct; filtered: shop

-- key: shop int
select p.shop, (select count(*) from (select sale as Town from farm.sale) as q where town = p.shop) as n from farm.shop as p
-- scope: shop; sale: whole subquery; shop: direct; filtered: shop

-- key: shop int
-- language: postgres
select shop from farm.shop where (shop, town) in (select shop, sale from farm.sale) and town = any (select town from farm.town)
-- scope: shop; shop: direct; sale: direct; town: shop; filtered: shop sale

-- key: id int
-- language: postgres
with a as (select * from farm.line) select a.id from (with a as (select * from farm.sale) select * from a) as s join a on a.sale = s.sale
-- scope: id; line: direct; sale: line; filtered: line
