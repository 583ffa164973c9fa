-- Whole reports, in which joins, subqueries and casts meet.
SELECT "t"."WEEK_BEGIN", "t"."v" FROM (SELECT "CALENDAR"."WEEK_BEGIN", SUM("SALES"."PRICE") "v" FROM "RETAIL"."SALES" INNER JOIN "RETAIL"."CALENDAR" ON "SALES"."SOLD_ON" = "CALENDAR"."CAL_DATE" GROUP BY "CALENDAR"."WEEK_BEGIN" ORDER BY SUM("SALES"."PRICE") DESC LIMIT 3) "t" ORDER BY "t"."WEEK_BEGIN";
select sales.market_id, count(*) from sales inner join calendar on cast(sales.sold_on as date) = cast(calendar.cal_date as date) group by sales.market_id;
select count(*) from sales inner join calendar on cast(sales.sold_on as timestamp) = cast(calendar.cal_date as timestamp);
select market_name, count(*) from sales s join market m on cast(s.market_id as varchar) = cast(m.market_id as varchar) group by 1;
select market_name, count(*) from sales s join market m on cast(s.market_id as double) = m.market_id and 1 = 1 group by 1;
select m.market_name, p.department, count(*) from market m join product p on m.market_id = p.market_id join sales s on s.product_id = p.product_id and s.market_id = p.market_id group by 1, 2;
select m.market_name, count(*) from market m, product p, sales s where m.market_id = s.market_id and p.market_id = m.market_id and p.product_id = s.product_id group by 1;
select p.category, count(s.sale_id) from product p left join sales s on s.product_id = p.product_id and s.market_id = p.market_id and s.quantity = 9 left join account a on s.buyer_id = a.account_id where a.tier is null or a.tier < 2 group by 1;
select c.cal_month, m.market_name, sum(s.price) from calendar c cross join market m left join sales s on s.sold_on = c.cal_date and s.market_id = m.market_id group by 1, 2;
select count(*) from sales s join account a on (s.buyer_id = a.account_id and a.tier = 1) or (s.buyer_id = a.account_id and a.tier = 2);
select sum(price) from sales s, product p where (s.product_id = p.product_id and s.market_id = p.market_id and p.department = 'Toys' and quantity < 3) or (s.product_id = p.product_id and s.market_id = p.market_id and p.department = 'Home' and quantity > 6);
select count(*) from sales s join product p on (s.product_id, s.market_id) = (p.product_id, p.market_id);
select j.market_name, count(*) from ([[sales => from sales]] join market using (market_id)) as j group by 1;
select b.tier, count(*) from sales left join account b on buyer_id = b.account_id left join account s on seller_id = s.account_id where b.country_code = s.country_code or b.tier > s.tier group by 1;
select a.channel, a.v, b.n from (select channel, sum(price) v from sales group by channel) a join (select channel, count(*) n from sales group by channel) b on a.channel = b.channel join (select channel from sales where note = 'gift wrap' group by channel) c on b.channel = c.channel where a.v > b.n;
select s.channel, sum(s.price) from (select distinct week_begin from calendar where cal_month = 3) w join calendar c on c.week_begin = w.week_begin join sales s on s.sold_on = c.cal_date group by 1;
select t.channel, count(distinct t.buyer_id), count(distinct t.seller_id), avg(t.price) from (select channel, buyer_id, seller_id, price from sales where market_id = 0 union all select channel, seller_id, buyer_id, -price from sales where market_id = 1) t group by t.channel;
select channel from sales where quantity = 1 union select channel from sales where quantity = 2 order by sales.channel;
select sold_on from sales where sale_id < 4 union all select '2020-01-01' union all select null;
select market_id from market union all select '7' order by 1 desc limit 2;
-- refused: cannot mix
select count(*) from sales where cast(market_id as varchar) = market_id and cast(quantity as varchar) in (1, 2);
-- refused: cannot mix
select count(*) from sales a join (select cast(account_id as varchar) k from account) b on a.buyer_id = b.k;
select sum(price) as price, count(price) as n from sales group by channel having sum(price) > 0 order by price limit 2;
select year(sold_on) as sold_on, count(*) from sales group by year(sold_on) order by sold_on;
select channel, market_id from sales group by channel, market_id, channel having market_id = 1 or max(price) > 299 order by count(*) desc, 1, 2 limit 5;
select 1 + market_id + quantity, count(*) from sales group by market_id, quantity;
select upper(channel) || '!', count(*) from sales group by upper(channel);
-- refused: neither grouped
select channel = 'Web' and quantity > 3 and market_id = 1, count(*) from sales group by channel = 'Web' and quantity > 3, market_id;
select year(sold_on) * 100 + month(sold_on), count(*) from sales group by year(sold_on), month(sold_on);
select year(date_trunc('year', sold_on)), month(date_trunc('month', sold_on)), count(*) from sales group by date_trunc('month', sold_on), date_trunc('year', sold_on);
select cast(sold_at as date) > timestamp '2024-01-01 10:00:00', count(*) from sales group by cast(sold_at as date);
select case when price between 0 and 50 then 'low' when price > 50 then 'high' end as band, count(*) from sales group by case when price between 0 and 50 then 'low' when price > 50 then 'high' end having case when price between 0 and 50 then 'low' when price > 50 then 'high' end is not null;
-- refused: neither grouped
select quantity in (1, 2) or quantity = 3, count(*) from sales group by quantity in (1, 2), quantity = 3;
select -quantity, abs(quantity - 5), count(*) from sales group by quantity - 5, -quantity;
select distinct channel, count(*) over (partition by channel) from sales order by 2 desc, 1 limit 2;
select distinct count(*) > 100 from sales group by channel, market_id;
select sum(price) / (select sum(price) from sales), (select max(cal_date) from calendar) - max(sold_on) from sales group by channel;
select case when exists (select 1 from promo where rebate > 0.4) then 'sale' else 'none' end, channel in (select channel from sales where price < 0), count(*) from sales group by channel;
select (select market_name from market m where m.market_id = s.market_id) as name, sum(price) from sales s group by 1;
select count(*) from sales where (select max(tier) from account where account_id = buyer_id) > (select min(tier) from account where account_id = seller_id);
select channel from sales s group by channel having count(*) > (select count(*) * 3 from sales t where t.channel = s.channel and t.market_id = 0);
select channel, sum(price) from sales group by channel having sum(price) >= all (select sum(price) from sales group by channel);
select count(*) from sales where buyer_id in (select buyer_id from sales where seller_id in (select account_id from account where country_code in (select country_code from country where country_name like '%an%')));
select count(*) from sales where not (buyer_id in (1, 2, null)) or seller_id not in (select buyer_id from sales);
select count(*) from sales where [[(channel, market_id) not in (('Web', 0), ('Store', 1)) => not (channel = 'Web' and market_id = 0 or channel = 'Store' and market_id = 1)]];
select count(*) from sales where buyer_id in (values (1), (2)) or (seller_id) in ((3), (4));
select channel, sum(price), rank() over (partition by grouping(channel) order by sum(price) desc) from sales group by rollup (channel) having grouping(channel) = 0 or count(*) > 0;
select sum(v) over (order by m rows between unbounded preceding and 1 preceding), v - lag(v, 12) over (order by m), last_value(v) over (order by m rows between current row and unbounded following) from (select date_trunc('month', sold_on) m, sum(price) v from sales group by 1) t;
select count(*) over (), row_number() over (order by 1, market_id), sum(market_id) over (partition by 1) from market;
select round(avg(price), 2), round(sum(price) / sum(quantity), 4), cast(avg(quantity) as decimal(10, 3)), ceil(avg(price)), sum(price) % 7 from sales;
select sum(cast(quantity as bigint) * 1000000000000), max(cast(price as decimal(30, 10)) * quantity), avg(cast(channel = 'Web' as int)) from sales;
select cast(sum(price) as varchar) || ' EUR', cast(max(sold_at) as varchar), cast(cast(min(sold_on) as varchar) as date), cast('1' as boolean), cast(1.5e0 as varchar) from sales;
select count(*) from sales where sold_on between '2023-01-01' and '2023-01-31 23:59:59' and year(sold_on) = '2023' and sold_at - interval '2' hour >= sold_on and sold_on <> date '2023-1-9';
select count(*) from sales where sold_on >= current_date - interval '100' year and sold_on <= timestampadd(DAY, 0 - 1, current_date) and extract(year from current_timestamp) > 2000;
select max(sold_at) - min(sold_at) > interval '30' day, min(sold_on) + 1, [[datediff(max(sold_on), min(sold_on)) => max(sold_on) - min(sold_on)]] from sales;
select coalesce(cast(promo_id as varchar), 'none'), nullif(channel, 'Web'), if(price > 0, price, null), greatest(sold_on, date '2024-01-01'), least(quantity, 2.5) from sales;
select count(*) from sales where note like 'ref-%' escape '\' or note like concat('%', 'wrap') or upper(note) like '%' || upper('rush') || '%' or note = '';
select sales.* , market.market_name from sales, market where sales.market_id = market.market_id and sale_id = 7;
-- refused: a star
select count(sales.*) from sales;
select all channel, count(all price), sum(all quantity) from sales group by [[all channel => channel]];
select channel as "group", count(*) as "count", sum(price) "order", max(note) as desc, min(note) as end, avg(price) as user from sales group by "group";
select /*+ no_cache */ count(*) -- how many
from sales /* all of them */ where 1 = 1 and 'a' = 'a';
select t.date, t.time, t.level, t.name, t.type, t.year from (select sold_on as date, sold_at as time, 1 as level, note as name, channel as type, year(sold_on) as year from sales) t where date > '2024-12-01' and year = 2024;
select count(*) from (select 1 from sales group by channel having count(*) > 1) as t, (select 2) as u;
select * from ((select market_id from market) union (select tier from account)) order by market_id offset 1;
select count(*) from sales where price is not null = true and (quantity > 1) = (quantity > 2) and not price is null;
-- refused: subtracting with a timestamp
select extract(epoch from max(sold_at) - min(sold_at)) / 86400, extract(day from max(sold_at) - min(sold_at)) from sales;
