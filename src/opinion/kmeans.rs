//! Lloyd's k-means with k-means++ seeding, and the silhouette that judges its result.
//!
//! It is written here because the `kmeans` crate needs nightly Rust.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

const MAX_PASSES: usize = 100;

pub type Point = Vec<f64>;

/// Points divided among centres, none of which is left without a point.
pub struct Partition {
    pub centres: Vec<Point>,
    pub labels: Vec<usize>,
}

impl Partition {
    /// Moves the centres to the means of their points until no point changes sides.
    pub fn settle(points: &[Point], mut centres: Vec<Point>) -> Self {
        let mut labels = Vec::new();
        for _ in 0..MAX_PASSES {
            let moved: Vec<usize> = points.iter().map(|p| nearest(&centres, p)).collect();
            if moved == labels {
                break;
            }
            let mut members = vec![Vec::new(); centres.len()];
            for (point, &label) in points.iter().zip(&moved) {
                members[label].push(point);
            }
            let taken = |label: usize| members[..label].iter().filter(|m| !m.is_empty()).count();
            let renumbered: Vec<usize> = (0..members.len()).map(taken).collect();
            labels = moved.iter().map(|&label| renumbered[label]).collect();
            members.retain(|members| !members.is_empty());
            centres = members.into_iter().map(mean).collect();
        }
        Self { centres, labels }
    }

    /// The tightest of several runs from k-means++ seeds.
    pub fn best_of(runs: usize, points: &[Point], k: usize, rng: &mut ChaCha8Rng) -> Self {
        (0..runs)
            .map(|_| Self::settle(points, seeds(points, k, rng)))
            .map(|partition| (partition.inertia(points), partition))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("at least one run")
            .1
    }

    fn inertia(&self, points: &[Point]) -> f64 {
        let labelled = points.iter().zip(&self.labels);
        labelled.map(|(point, &label)| squared_distance(point, &self.centres[label])).sum()
    }

    /// The mean silhouette among the points of `sample`. The work is quadratic in its size.
    pub fn silhouette(&self, points: &[Point], sample: &[usize]) -> f64 {
        let k = self.centres.len();
        let mut sizes = vec![0.0; k];
        let mut distances = vec![vec![0.0; k]; sample.len()];
        for (i, &a) in sample.iter().enumerate() {
            sizes[self.labels[a]] += 1.0;
            for (j, &b) in sample[..i].iter().enumerate() {
                let distance = squared_distance(&points[a], &points[b]).sqrt();
                distances[i][self.labels[b]] += distance;
                distances[j][self.labels[a]] += distance;
            }
        }
        let score = |(&point, sums): (&usize, &Vec<f64>)| {
            let own = self.labels[point];
            let others = (0..k).filter(|&group| group != own && sizes[group] > 0.0);
            match others.map(|g| sums[g] / sizes[g]).min_by(f64::total_cmp) {
                Some(outside) if outside > 0.0 && sizes[own] > 1.0 => {
                    let inside = sums[own] / (sizes[own] - 1.0);
                    (outside - inside) / outside.max(inside)
                }
                _ => 0.0,
            }
        };
        sample.iter().zip(&distances).map(score).sum::<f64>() / sample.len() as f64
    }
}

/// Up to `k` centres, each drawn in proportion to its squared distance from those before it.
fn seeds(points: &[Point], k: usize, rng: &mut ChaCha8Rng) -> Vec<Point> {
    let mut centres = Vec::new();
    let mut weights = vec![1.0; points.len()];
    while centres.len() < k {
        let mut left = rng.random::<f64>() * weights.iter().sum::<f64>();
        let drawn = weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        });
        // No weight is left once every point lies on a centre.
        let Some(drawn) = drawn else { break };
        centres.push(points[drawn].clone());
        for (weight, point) in weights.iter_mut().zip(points) {
            let distance = squared_distance(point, &points[drawn]);
            if centres.len() == 1 || distance < *weight {
                *weight = distance;
            }
        }
    }
    centres
}

/// The index of the nearest centre; the first of them in a tie.
pub fn nearest(centres: &[Point], point: &[f64]) -> usize {
    let distances = centres.iter().map(|centre| squared_distance(centre, point));
    let nearest = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
    nearest.map_or(0, |(index, _)| index)
}

pub fn mean<'a>(points: impl IntoIterator<Item = &'a Point>) -> Point {
    let (mut sum, mut count) = (Point::new(), 0.0);
    for point in points {
        sum.resize(point.len(), 0.0);
        sum.iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
        count += 1.0;
    }
    sum.iter().map(|sum| sum / count).collect()
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(xs: &[f64]) -> Vec<Point> {
        xs.iter().map(|&x| vec![x]).collect()
    }

    #[test]
    fn an_emptied_group_is_dropped_and_the_rest_renumbered() {
        let points = line(&[0.0, 1.0, 10.0, 11.0]);
        let partition = Partition::settle(&points, line(&[0.0, 100.0, 10.0]));

        assert_eq!(partition.labels, [0, 0, 1, 1]);
        assert_eq!(partition.centres, line(&[0.5, 10.5]));
    }

    #[test]
    fn a_lone_member_scores_zero() {
        let points = line(&[0.0, 1.0, 5.0]);
        let partition = Partition::settle(&points, line(&[0.0, 5.0]));

        let expected = (4.0 / 5.0 + 3.0 / 4.0 + 0.0) / 3.0;
        assert!((partition.silhouette(&points, &[0, 1, 2]) - expected).abs() < 1e-12);
    }
}
