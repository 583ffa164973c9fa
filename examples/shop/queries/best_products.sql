select p.product, sum(price * quantity) as revenue
from sales s join products p on s.sku = p.sku
group by 1
order by 2 desc
limit 3
