#include "services/store/catalog/slices.h"

#include <algorithm>
#include <vector>

#include "common/data/array.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

constexpr int64_t kMessageBytes = 1 << 20;

template <typename Values>
void Keep(Values& values, int64_t start, int64_t stop) {
  if (values.empty()) return;
  values.erase(values.begin() + stop, values.end());
  values.erase(values.begin(), values.begin() + start);
}

void Narrow(v1::Dimension& dimension, int64_t start, int64_t stop) {
  if (stop - start == dimension.size()) return;
  dimension.set_size(stop - start);
  dimension.clear_origin();                  // It stands for all of the units.
  if (dimension.name() == kPairDimension) {  // Some pairs are not all the pairs of any stimuli.
    dimension.clear_labels();
    dimension.clear_attributes();
  }
  if (dimension.has_timing()) {
    v1::Timing& timing = *dimension.mutable_timing();
    if (timing.rate() > 0) timing.set_start(timing.start() + start / timing.rate());
    timing.clear_runs();  // They, and the events, are placed along the whole axis.
    timing.clear_events();
  }
  Keep(*dimension.mutable_labels(), start, stop);
  for (v1::Column& column : *dimension.mutable_attributes()) {
    Keep(*column.mutable_numbers(), start, stop);
    Keep(*column.mutable_texts(), start, stop);
  }
}

// Narrows the header's dimensions, and returns where the slice starts along each.
absl::StatusOr<std::vector<int64_t>> Narrow(v1::Array& header,
                                            const v1::ReadArrayRequest& request) {
  std::vector<std::string> names;
  for (const v1::Dimension& dimension : header.dimensions()) names.push_back(dimension.name());
  std::vector<int64_t> starts(names.size(), 0);
  std::vector<bool> sliced(names.size(), false);
  for (const v1::Slice& slice : request.slices()) {
    const size_t axis = std::ranges::find(names, slice.dimension()) - names.begin();
    if (axis == names.size()) {
      return BadInput("The array has no dimension ", Quoted(slice.dimension()), ", only ",
                      QuotedList(names), ".");
    }
    if (sliced[axis]) return BadInput(Quoted(names[axis]), " is sliced twice. Give one slice.");
    v1::Dimension& dimension = *header.mutable_dimensions(axis);
    const int64_t stop = slice.has_stop() ? slice.stop() : dimension.size();
    if (slice.start() < 0 || slice.start() >= stop || stop > dimension.size()) {
      return BadInput("A slice of ", Quoted(names[axis]),
                      " needs 0 <= start < stop <= ", dimension.size(), ", not ", slice.start(),
                      " and ", stop, ".");
    }
    sliced[axis] = true;
    starts[axis] = slice.start();
    Narrow(dimension, slice.start(), stop);
  }
  return starts;
}

// Reads ahead, so that many short runs, such as a column's elements, do not each cost a read.
class RunReader {
 public:
  RunReader(const v1::Array& array, ChunkStore& chunks)
      : reader_(array, chunks), elements_(ElementCount(array)), width_(ElementBytes(array)) {}

  // Runs come in rising order.
  absl::Status Read(int64_t first, int64_t count, char* out) {
    if (count >= kReadAhead) return Fill(first, count, out);
    if ((first + count - start_) * width_ > std::ssize(window_)) {
      start_ = first;
      window_.resize(std::min(kReadAhead, elements_ - first) * width_);
      RETURN_IF_ERROR(Fill(first, std::ssize(window_) / width_, window_.data()));
    }
    window_.copy(out, count * width_, (first - start_) * width_);
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kReadAhead = 4096;

  absl::Status Fill(int64_t first, size_t count, char* out) const {
    return width_ == sizeof(float)
               ? reader_.Read<float>(first, {reinterpret_cast<float*>(out), count})
               : reader_.Read<double>(first, {reinterpret_cast<double*>(out), count});
  }

  const ArrayReader reader_;
  const int64_t elements_;
  const int width_;
  int64_t start_ = 0;
  std::string window_;
};

}  // namespace

absl::Status SendSlice(const v1::ReadArrayRequest& request, ChunkStore& chunks,
                       absl::FunctionRef<absl::Status(const v1::ReadArrayResponse&)> send) {
  const v1::Array& array = request.array().value().array();
  const int width = ElementBytes(array);
  v1::ReadArrayResponse response;
  v1::Array header;
  *header.mutable_dimensions() = array.dimensions();
  header.set_element_type(width == sizeof(float) ? v1::ELEMENT_TYPE_FLOAT32
                                                 : v1::ELEMENT_TYPE_FLOAT64);
  const absl::StatusOr<std::vector<int64_t>> starts = Narrow(header, request);
  RETURN_IF_ERROR(AtField("slices", starts.status()));
  *response.mutable_header() = header;

  // Elements lie side by side up to the innermost dimension that is cut.
  int64_t run = 1;
  for (int axis = array.dimensions_size() - 1; axis >= 0; --axis) {
    run *= header.dimensions(axis).size();
    if (header.dimensions(axis).size() != array.dimensions(axis).size()) break;
  }
  RunReader reader(array, chunks);
  std::string& content = *response.mutable_content();
  for (int64_t done = 0, filled = 0, total = ElementCount(header); done < total;) {
    if (filled == 0) content.resize(std::min(kMessageBytes, (total - done) * width));
    int64_t source = 0;
    for (int64_t axis = array.dimensions_size() - 1, rest = done, stride = 1; axis >= 0; --axis) {
      source += ((*starts)[axis] + rest % header.dimensions(axis).size()) * stride;
      rest /= header.dimensions(axis).size();
      stride *= array.dimensions(axis).size();
    }
    const int64_t count = std::min(run - done % run, (std::ssize(content) - filled) / width);
    RETURN_IF_ERROR(reader.Read(source, count, content.data() + filled));
    done += count;
    filled += count * width;
    if (filled == std::ssize(content)) {
      RETURN_IF_ERROR(send(response));
      response.clear_header();
      filled = 0;
    }
  }
  return absl::OkStatus();
}

}  // namespace likeness::store
