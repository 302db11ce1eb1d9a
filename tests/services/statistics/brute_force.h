// The definitions in docs/methods.md, written out with no thought for speed.
#pragma once

#include <cmath>
#include <numeric>
#include <string_view>
#include <vector>

namespace likeness::statistics::brute_force {

using Vector = std::vector<double>;

inline double Mean(const Vector& x) {
  double sum = 0, count = 0;
  for (const double value : x) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return sum / count;
}

inline Vector Centred(Vector x) {
  const double mean = Mean(x);
  for (double& value : x) value -= mean;
  return x;
}

inline double MeanProduct(Vector x, const Vector& y) {
  for (size_t i = 0; i < x.size(); ++i) x[i] *= y[i];
  return Mean(x);
}

inline int Sign(double x) { return (x > 1e-12) - (x < -1e-12); }

inline double Present(const Vector& x) {
  return std::accumulate(x.begin(), x.end(), 0, [](int n, double v) { return n + !std::isnan(v); });
}

// Average ranks, from 1. NaN stays.
inline Vector Ranks(const Vector& x) {
  Vector ranks(x.size(), (Present(x) + 1) / 2);
  for (size_t i = 0; i < x.size(); ++i) {
    for (const double other : x) ranks[i] += Sign(x[i] - other) / 2.0;
    if (std::isnan(x[i])) ranks[i] = NAN;
  }
  return ranks;
}

inline double Cosine(const Vector& x, const Vector& y) {
  return MeanProduct(x, y) / std::sqrt(MeanProduct(x, x) * MeanProduct(y, y));
}

inline double Score(std::string_view measure, Vector x, Vector y) {
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i] + y[i])) x[i] = y[i] = NAN;
  }
  const double n = Present(x);
  if (measure == "cosine") return Cosine(x, y);
  if (measure == "pearson") return Cosine(Centred(x), Centred(y));
  if (measure == "spearman") return Cosine(Centred(Ranks(x)), Centred(Ranks(y)));
  if (measure == "rho-a")
    return 12 * MeanProduct(Centred(Ranks(x)), Centred(Ranks(y))) / (n * n - 1);
  double xy = 0, xx = 0, yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const int dx = Sign(x[i] - x[j]), dy = Sign(y[i] - y[j]);
      xy += dx * dy;
      xx += dx * dx;
      yy += dy * dy;
    }
  }
  return xy / (measure == "tau-a" ? n * (n - 1) / 2 : std::sqrt(xx * yy));
}

inline Vector ForPooling(std::string_view measure, Vector x) {
  const bool ranks = measure != "pearson" && measure != "cosine";
  x = ranks ? Ranks(x) : measure == "pearson" ? Centred(x) : x;
  const double divisor = ranks ? Present(x) + 1 : std::sqrt(MeanProduct(x, x));
  for (double& value : x) value /= divisor;
  return x;
}

// `who` may hold a participant several times. The lower ceiling leaves all their copies out.
inline double Ceiling(std::string_view measure, const std::vector<Vector>& people,
                      const std::vector<int>& who, bool lower) {
  std::vector<Vector> pooled;
  for (const Vector& rdm : people) pooled.push_back(ForPooling(measure, rdm));
  Vector scores;
  for (const int p : who) {
    Vector pool;
    for (size_t pair = 0; pair < people[p].size(); ++pair) {
      Vector values;
      for (const int other : who) {
        if (!lower || other != p) values.push_back(pooled[other][pair]);
      }
      pool.push_back(Mean(values));
    }
    scores.push_back(Score(measure, people[p], pool));
  }
  return Mean(scores);
}

// The RDM of the stimuli `drawn`, in that order. Two draws of one stimulus are no pair.
inline Vector Redrawn(const Vector& rdm, const std::vector<int>& drawn) {
  const int n = drawn.size();
  std::vector<Vector> square(n, Vector(n, NAN));
  for (int a = 0, pair = 0; a < n; ++a) {
    for (int b = a + 1; b < n; ++b) square[a][b] = square[b][a] = rdm[pair++];
  }
  Vector redrawn;
  for (int a = 0; a < n; ++a) {
    for (int b = a + 1; b < n; ++b) redrawn.push_back(square[drawn[a]][drawn[b]]);
  }
  return redrawn;
}

}  // namespace likeness::statistics::brute_force
