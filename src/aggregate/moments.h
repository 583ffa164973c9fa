/* Means and sums of squared deviations, which unlike sums of squares keep their digits when values are large and close
 * together. */
#pragma once

/* Variance needs only the first three. */
typedef struct {
    double count, mean_x, squares_x, mean_y, squares_y, products;
} Moments;

/* Chan's formula. One of them has a row. */
static inline Moments moments_add(Moments a, Moments b)
{
    double count = a.count + b.count, share = b.count / count, weight = a.count * share;
    double gap_x = b.mean_x - a.mean_x, gap_y = b.mean_y - a.mean_y;
    return (Moments){
        .count = count,
        .mean_x = a.mean_x + gap_x * share,
        .squares_x = a.squares_x + b.squares_x + weight * gap_x * gap_x,
        .mean_y = a.mean_y + gap_y * share,
        .squares_y = a.squares_y + b.squares_y + weight * gap_y * gap_y,
        .products = a.products + b.products + weight * gap_x * gap_y,
    };
}
