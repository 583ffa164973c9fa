-- In the styles of Power BI, Cognos, MicroStrategy and Mondrian.
select [[top 1000001 =>]] "CHANNEL", sum("PRICE") as "C1" from "RETAIL"."SALES" group by "CHANNEL";
select "CHANNEL", "C1" from (select "CHANNEL", sum(cast("QUANTITY" as DOUBLE)) as "C1" from "RETAIL"."SALES" group by "CHANNEL") as "ITBL" where not "C1" is null limit 1000001;
select count(distinct("_"."BUYER_ID")) + max(case when "_"."BUYER_ID" is null then 1 else 0 end) as "a0" from (select "$Table"."BUYER_ID" as "BUYER_ID" from "RETAIL"."SALES" "$Table") "_";
select "ITBL"."MARKET_NAME", sum("OTBL"."PRICE") from (select "MARKET_ID", "PRICE" from "RETAIL"."SALES" where "QUANTITY" > cast(3 as INTEGER)) as "OTBL" left outer join "RETAIL"."MARKET" as "ITBL" on ("OTBL"."MARKET_ID" = "ITBL"."MARKET_ID") group by "ITBL"."MARKET_NAME";
select "ITBL"."C2", count(1) from "RETAIL"."SALES" as "OTBL" inner join (select "PROMO_ID" as "C1", "PROMO_NAME" as "C2" from "RETAIL"."PROMO") as "ITBL" on ("OTBL"."PROMO_ID" = "ITBL"."C1" and "OTBL"."PROMO_ID" is not null and "ITBL"."C1" is not null or "OTBL"."PROMO_ID" is null and "ITBL"."C1" is null) group by "ITBL"."C2";
select sum("PRICE") from "RETAIL"."SALES" where "CHANNEL" in ([[N'Web', N'Store' => 'Web', 'Store']]) and "SOLD_AT" >= cast('2024-01-01 00:00:00' as TIMESTAMP) and "PRICE" > 1.000000000000000E+001;
select [[[t0].[channel] => t0.channel]], [[count_big(*) => count(*)]] as [[[a 0] => a0]] from [[[RETAIL].[SALES] as [t0] => sales t0]] group by [[[t0].[channel] => 1]];
select [[isnull(channel, 'none') => coalesce(channel, 'none')]], [[datepart(year, sold_on) => year(sold_on)]], [[dateadd(day, 3, sold_on) => sold_on + 3]], [[datediff(month, sold_on, sold_at) => datediff('month', sold_on, sold_at)]], [[charindex('e', channel) => strpos(channel, 'e')]] from sales;
select "SALE_ID", "PRICE" from "RETAIL"."SALES" order by "SALE_ID" offset 10 rows fetch next 5 rows only;
select "_"."CHANNEL" from (select "CHANNEL", case when "CHANNEL" is not null then "CHANNEL" else '' end as "t0_0", case when "CHANNEL" is null then 0 else 1 end as "t1_0" from (select distinct "CHANNEL" from "RETAIL"."SALES") "_") "_" order by "_"."t0_0", "_"."t1_0" limit 3;
select try_cast(substring(note from 5) as integer) as n, count(*) from sales group by 1;
SELECT "SALES"."CHANNEL" AS "Channel", SUM("SALES"."PRICE") AS "Price", SUM(SUM("SALES"."PRICE")) OVER () AS "Total" FROM "memory"."RETAIL"."SALES" "SALES" GROUP BY "SALES"."CHANNEL";
SELECT DISTINCT "T0"."C0" "Channel", SUM("T0"."C1") OVER (PARTITION BY "T0"."C0") "Price", MAX("T0"."C1") OVER () "Top" FROM (SELECT "CHANNEL" "C0", "PRICE" "C1" FROM "RETAIL"."SALES") "T0";
WITH "a" AS (SELECT "CHANNEL" AS "k", SUM("PRICE") AS "v" FROM "RETAIL"."SALES" WHERE "SOLD_ON" < DATE '2023-01-05' GROUP BY "CHANNEL"), "b" AS (SELECT "CHANNEL" AS "k", COUNT(*) AS "v" FROM "RETAIL"."SALES" GROUP BY "CHANNEL")
SELECT COALESCE("a"."k", "b"."k"), "a"."v", "b"."v" FROM "a" FULL OUTER JOIN "b" ON "a"."k" = "b"."k" OR "a"."k" IS NULL AND "b"."k" IS NULL;
SELECT "C"."COUNTRY_NAME", SUM("S"."PRICE") FROM ("RETAIL"."SALES" "S" INNER JOIN "RETAIL"."ACCOUNT" "A" ON "S"."SELLER_ID" = "A"."ACCOUNT_ID") INNER JOIN "RETAIL"."COUNTRY" "C" ON "A"."COUNTRY_CODE" = "C"."COUNTRY_CODE" GROUP BY "C"."COUNTRY_NAME";
SELECT "C"."COUNTRY_NAME", SUM("S"."PRICE") FROM "RETAIL"."COUNTRY" "C" INNER JOIN "RETAIL"."ACCOUNT" "A" INNER JOIN "RETAIL"."SALES" "S" ON "S"."SELLER_ID" = "A"."ACCOUNT_ID" ON "A"."COUNTRY_CODE" = "C"."COUNTRY_CODE" GROUP BY 1;
SELECT "C"."COUNTRY_NAME", "A"."TIER", SUM("S"."PRICE") FROM "RETAIL"."SALES" "S" LEFT OUTER JOIN ("RETAIL"."ACCOUNT" "A" INNER JOIN "RETAIL"."COUNTRY" "C" ON "A"."COUNTRY_CODE" = "C"."COUNTRY_CODE") ON "S"."BUYER_ID" = "A"."ACCOUNT_ID" GROUP BY 1, 2;
SELECT "C"."COUNTRY_NAME", COUNT("S"."SALE_ID") FROM "RETAIL"."COUNTRY" "C" LEFT OUTER JOIN "RETAIL"."ACCOUNT" "A" ON "A"."COUNTRY_CODE" = "C"."COUNTRY_CODE" LEFT OUTER JOIN "RETAIL"."SALES" "S" ON "S"."BUYER_ID" = "A"."ACCOUNT_ID" GROUP BY 1;
SELECT "M"."MARKET_NAME", SUM("S"."PRICE") FROM "RETAIL"."SALES" "S" RIGHT OUTER JOIN "RETAIL"."MARKET" "M" ON "S"."MARKET_ID" = "M"."MARKET_ID" GROUP BY 1;
SELECT "P"."PROMO_NAME", COUNT("S"."SALE_ID") FROM "RETAIL"."SALES" "S" FULL OUTER JOIN "RETAIL"."PROMO" "P" ON "S"."PROMO_ID" = "P"."PROMO_ID" GROUP BY 1;
SELECT "CHANNEL", RANK() OVER (ORDER BY SUM("PRICE") DESC NULLS LAST), SUM(SUM("PRICE")) OVER (ORDER BY "CHANNEL" ASC NULLS LAST ROWS UNBOUNDED PRECEDING), SUM("PRICE") / NULLIF(SUM(SUM("PRICE")) OVER (), 0) FROM "RETAIL"."SALES" GROUP BY "CHANNEL";
SELECT CAST("SOLD_ON" AS VARCHAR(7)) AS "m", CAST("QUANTITY" AS CHAR(1)) || 'x' FROM (SELECT [[SOLD_ON => left(sold_on::text, 7) sold_on]], QUANTITY FROM "RETAIL"."SALES") "T";
SELECT "SOLD_ON" + INTERVAL '1' DAY * "QUANTITY", "SOLD_ON" - [[INTERVAL '1-2' YEAR TO MONTH => interval 14 month]], "SOLD_AT" + [[INTERVAL '1 02:30' DAY TO MINUTE => interval 1590 minute]] FROM "RETAIL"."SALES";
SELECT "D1"."r" FROM (SELECT ROW_NUMBER() OVER (PARTITION BY "CHANNEL" ORDER BY "SALE_ID") AS "r", "CHANNEL" FROM "RETAIL"."SALES") "D1" WHERE "D1"."r" = 1 FETCH FIRST 100 ROWS ONLY [[FOR READ ONLY =>]];
select a12.CAL_YEAR CAL_YEAR, max(a12.MONTH_LABEL) MONTH_LABEL, sum(a11.PRICE) WJXBFS1, count(distinct a11.BUYER_ID) WJXBFS2 from RETAIL.SALES a11 join RETAIL.CALENDAR a12 on (a11.SOLD_ON = a12.CAL_DATE) where a12.CAL_MONTH in (1, 2, 3) group by a12.CAL_YEAR;
with gopa1 as (select a11.MARKET_ID MARKET_ID, sum(a11.PRICE) WJXBFS1 from SALES a11 group by a11.MARKET_ID), gopa2 as (select a11.MARKET_ID MARKET_ID, sum(a11.QUANTITY) WJXBFS1 from SALES a11 where a11.CHANNEL = 'Web' group by a11.MARKET_ID)
select coalesce(pa11.MARKET_ID, pa12.MARKET_ID) MARKET_ID, a13.MARKET_NAME, pa11.WJXBFS1, pa12.WJXBFS1 from gopa1 pa11 full outer join gopa2 pa12 on (pa11.MARKET_ID = pa12.MARKET_ID) join MARKET a13 on (coalesce(pa11.MARKET_ID, pa12.MARKET_ID) = a13.MARKET_ID);
select a11.CHANNEL, sum(a11.PRICE) from SALES a11 where ((a11.PRODUCT_ID, a11.MARKET_ID) in (select r11.PRODUCT_ID, r11.MARKET_ID from SALES r11 group by r11.PRODUCT_ID, r11.MARKET_ID having sum(r11.PRICE) > 6000.0)) group by a11.CHANNEL;
select a11.CHANNEL, count(*) from SALES a11 where (exists (select * from ACCOUNT r12 where r12.TIER = 1 and r12.ACCOUNT_ID = a11.BUYER_ID)) group by a11.CHANNEL;
select distinct a11.DEPARTMENT, a12.MARKET_NAME from PRODUCT a11 cross join MARKET a12;
select a12.MARKET_NAME, pa1.v from (select sum(PRICE) v from SALES) pa1 cross join MARKET a12;
select extract(year from a11.SOLD_ON) [[year => "year"]], extract(month from a11.SOLD_ON) [[month => "month"]], sum(a11.PRICE) [[value => "value"]] from SALES a11 group by 1, 2;
select a13.MARKET_NAME, sum(a11.PRICE) from SALES a11 join PRODUCT a12 on (a11.PRODUCT_ID = a12.PRODUCT_ID and a11.MARKET_ID = a12.MARKET_ID) join MARKET a13 on (a12.MARKET_ID = a13.MARKET_ID) group by a13.MARKET_NAME;
select [[nvl(channel, '-') => coalesce(channel, '-')]], [[nvl2(note, 'noted', 'bare') => if(note is null, 'bare', 'noted')]], [[decode(market_id, 0, 'zero', 1, 'one', 'more') => case market_id when 0 then 'zero' when 1 then 'one' else 'more' end]] from sales;
select channel from sales [[minus => except]] select 'Web';
select "calendar"."cal_year" as "c0", "product"."department" as "c1", sum("sales"."price") as "m0" from "calendar" as "calendar", "sales" as "sales", "product" as "product"
where "sales"."sold_on" = "calendar"."cal_date" and "calendar"."cal_year" = 2023 and "sales"."product_id" = "product"."product_id" and "sales"."market_id" = "product"."market_id" group by "calendar"."cal_year", "product"."department";
select "product"."category" as "c0" from "product" as "product" where UPPER("product"."department") = UPPER('toys') group by "product"."category" order by CASE WHEN "product"."category" IS NULL THEN 1 ELSE 0 END, "product"."category" ASC;
select [[`product`.`category` => category]] as c0 from product group by 1 order by [[ISNULL(`product`.`category`) => category is null]] ASC, 1 limit 3;
select count(*) as "c0" from (select distinct "cal_year" as "c0", "cal_month" as "c1" from "calendar") as "init";
select "account_1"."tier", "country"."country_name", count(distinct "sales"."buyer_id") from "country" "country", "account" "account_1", "sales" "sales", "account" "account_2"
where "sales"."seller_id" = "account_1"."account_id" and "account_1"."country_code" = "country"."country_code" and "sales"."buyer_id" = "account_2"."account_id" and ("account_2"."tier", "account_1"."tier") in ((1, 2), (0, 3)) group by 1, 2;
select "channel", "market_id", sum("price"), grouping("channel") as "g0", grouping("market_id") as "g1" from "sales" group by grouping sets (("channel", "market_id"), ("channel"), ());
select count("m0") from (select distinct "sales"."seller_id" as "m0" from "sales" as "sales" where ("channel" = 'Web' or "channel" is null)) as "dummyname";
select * from (values ('a', 1), ('b', 2)) as "t" ("name", "rank") where "rank" > 1;
select "c0" from (select 'x' as "c0" union all select 'y') as "t" where 1 = 0;
