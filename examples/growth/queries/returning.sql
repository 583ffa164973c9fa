-- Of January's customers, those who paid again in February, and in every month up to April.
select plan,
       intersect_count(customer_id, month_start, array['2024-01-01']) as january,
       intersect_count(customer_id, month_start, array['2024-01-01', '2024-02-01']) as february,
       intersect_count(customer_id, month_start, array['2024-01-01', '2024-02-01', '2024-03-01', '2024-04-01']) as april
from payments
group by plan
order by plan
