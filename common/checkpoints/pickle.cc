#include "common/checkpoints/pickle.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "common/checkpoints/pickle_globals.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

// A tensor takes about 10 values and 30 steps.
constexpr size_t kMostValues = 1 << 20;
constexpr uint64_t kMostSteps = 1 << 22;
constexpr uint64_t kBytesOfAStep = 24;  // A pointer in a growing vector, or a piece of text.

// As in Python's pickletools. Those that no pickler of protocols 2 to 5 writes are left out.
// clang-format off
enum Opcode : uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kBinBytes = 'B',
  kShortBinBytes = 'C', kBinFloat = 'G', kInt = 'I', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M',
  kNone = 'N', kBinPersId = 'Q', kReduce = 'R', kBinString = 'T', kShortBinString = 'U',
  kBinUnicode = 'X', kEmptyList = ']', kAppend = 'a', kBuild = 'b', kGlobal = 'c', kAppends = 'e',
  kBinGet = 'h', kInst = 'i', kLongBinGet = 'j', kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's',
  kTuple = 't', kSetItems = 'u', kEmptyDict = '}', kProto = 0x80, kNewObj = 0x81, kTuple1 = 0x85,
  kTuple2 = 0x86, kTuple3 = 0x87, kNewTrue = 0x88, kNewFalse = 0x89, kLong1 = 0x8a, kLong4 = 0x8b,
  kShortBinUnicode = 0x8c, kBinUnicode8 = 0x8d, kBinBytes8 = 0x8e, kEmptySet = 0x8f,
  kAddItems = 0x90, kFrozenSet = 0x91, kStackGlobal = 0x93, kMemoize = 0x94, kFrame = 0x95,
  kByteArray8 = 0x96,
};
// clang-format on

}  // namespace

const Pickled& Pickled::operator[](size_t index) const {
  static const Pickled kNothing;
  return index < items.size() ? *items[index] : kNothing;
}

const Pickled* Pickled::Find(std::string_view key) const {
  for (size_t i = 0; kind == kDict && i < items.size(); i += 2) {
    if (items[i]->kind == kText && items[i]->text == key) return items[i + 1];
  }
  return nullptr;
}

// Failures are kept in the cursor. A step that fails goes on harmlessly, and is the last.
class Unpickler::Machine {
 public:
  Machine(Unpickler& owner, Cursor& cursor) : owner_(owner), in_(cursor), other_(New({})) {}

  absl::StatusOr<const Pickled*> Run() {
    while (in_.status().ok()) {
      const auto opcode = static_cast<Opcode>(in_.Unsigned(1));
      if (!Spend(1) || opcode == kStop) break;
      Step(opcode);
    }
    const Pickled* result = Pop();
    RETURN_IF_ERROR(in_.status());
    return result;
  }

 private:
  using Items = std::vector<Pickled*>;

  void Step(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case kProto: return Require(in_.Unsigned(1) <= 5);
      case kFrame: return in_.Skip(8);
      case kMark: return marks_.push_back(stack_.size());
      case kPop: return void(Pop());
      case kPopMark: return void(PopToMark());

      case kNone: return PushOther(0);
      case kBinFloat: return PushOther(8);
      case kShortBinBytes: return PushOther(in_.Unsigned(1));
      case kBinBytes: return PushOther(in_.Unsigned(4));
      case kBinBytes8: case kByteArray8: return PushOther(in_.Unsigned(8));
      case kNewFalse: case kNewTrue: return PushInteger(opcode == kNewTrue);
      case kBinInt1: return PushInteger(static_cast<int64_t>(in_.Unsigned(1)));
      case kBinInt2: return PushInteger(static_cast<int64_t>(in_.Unsigned(2)));
      case kBinInt: return PushSigned(4);
      case kLong1: return PushSigned(in_.Unsigned(1));
      case kLong4: return PushSigned(in_.Unsigned(4));
      case kInt: return PushDecimal();  // Python 2's, beyond 32 bits.
      case kShortBinString: case kShortBinUnicode: return PushText(in_.Unsigned(1));
      case kBinString: case kBinUnicode: return PushText(in_.Unsigned(4));
      case kBinUnicode8: return PushText(in_.Unsigned(8));

      case kEmptyTuple: case kEmptyList: case kEmptySet: return PushList({});
      case kTuple1: case kTuple2: case kTuple3: return PushList(PopLast(opcode - kTuple1 + 1));
      case kTuple: case kFrozenSet: return PushList(PopToMark());
      case kEmptyDict: return Push({Pickled::kDict});
      case kAppend: return Extend(Pickled::kList, PopLast(1));
      case kAppends: case kAddItems: return Extend(Pickled::kList, PopToMark());
      case kSetItem: return Extend(Pickled::kDict, PopLast(2));
      case kSetItems: return Extend(Pickled::kDict, PopToMark());

      case kBinPut: return Remember(in_.Unsigned(1));
      case kLongBinPut: return Remember(in_.Unsigned(4));
      case kMemoize: return Remember(memo_.size());
      case kBinGet: return Recall(in_.Unsigned(1));
      case kLongBinGet: return Recall(in_.Unsigned(4));

      case kGlobal: case kInst: case kStackGlobal: return PushGlobal(opcode);
      case kReduce: case kNewObj: return PushCall();
      case kBuild: return SetState();
      case kBinPersId: return PushReference();
      default: return Require(false);
    }
    // clang-format on
  }

  void Require(bool holds) {
    if (holds || !in_.status().ok()) return;
    in_.Fail(Damaged(absl::StrCat("its pickle makes no sense at byte ", in_.position())));
  }

  bool Spend(uint64_t steps) {
    owner_.steps_ += steps;
    if (owner_.steps_ > kMostSteps || owner_.values_.size() > kMostValues) {
      in_.Fail(
          BadInput("Its pickle holds far more objects than Likeness reads. Save weights alone, ",
                   "with torch.save(model.state_dict(), FILE), and latents as one tensor."));
    }
    const int64_t bytes = owner_.values_.size() * sizeof(Pickled) + owner_.steps_ * kBytesOfAStep;
    if (bytes > owner_.memory_budget_) {
      in_.Fail(absl::ResourceExhaustedError(absl::StrCat(
          "Its pickle needs more memory than the budget of ", HumanBytes(owner_.memory_budget_),
          ". Save one tensor, or restart the server with a larger LIKENESS_MEMORY_BUDGET.")));
    }
    return in_.status().ok();
  }

  Pickled* New(Pickled value) { return &owner_.values_.emplace_back(std::move(value)); }
  void Push(Pickled value) { stack_.push_back(New(std::move(value))); }
  Pickled* Top() {
    Require(!stack_.empty());
    return stack_.empty() ? other_ : stack_.back();
  }
  Pickled* Pop() {
    Pickled* top = Top();
    if (!stack_.empty()) stack_.pop_back();
    return top;
  }
  Items PopLast(size_t count) {
    Items items(count);
    for (size_t i = count; i > 0; --i) items[i - 1] = Pop();
    return items;
  }
  Items PopToMark() {
    Require(!marks_.empty() && marks_.back() <= stack_.size());
    if (!in_.status().ok()) return {};
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return PopLast(count);
  }

  std::string Line() {
    std::string line;
    while (line.size() < Pickled::kLongestText && in_.status().ok()) {
      const auto next = static_cast<char>(in_.Unsigned(1));
      if (next == '\n') return line;
      line += next;
    }
    Require(false);
    return line;
  }

  void PushOther(uint64_t bytes) {
    in_.Skip(bytes);
    stack_.push_back(other_);
  }
  void PushInteger(int64_t value) { Push({Pickled::kInteger, value}); }
  void PushSigned(uint64_t bytes) {
    const int kept = static_cast<int>(std::min<uint64_t>(bytes, 8));
    const int spare_bits = (64 - 8 * kept) % 64;
    PushInteger(static_cast<int64_t>(in_.Unsigned(kept) << spare_bits) >> spare_bits);
    in_.Skip(bytes - kept);
  }
  void PushDecimal() {
    int64_t value = 0;
    const std::string digits = Line();
    Require(digits.size() <= 20 && absl::SimpleAtoi(digits, &value));
    PushInteger(value);
  }
  void PushText(uint64_t bytes) {
    const size_t kept = std::min<uint64_t>(bytes, Pickled::kLongestText);
    Spend(kept / 16);
    Push({.kind = Pickled::kText, .text = in_.Text(kept)});
    in_.Skip(bytes - kept);
  }
  void PushList(Items items) { Push({.kind = Pickled::kList, .items = std::move(items)}); }
  void Extend(Pickled::Kind kind, const Items& items) {
    Pickled& target = *Top();
    Require(target.kind == kind && (kind != Pickled::kDict || items.size() % 2 == 0));
    if (in_.status().ok()) target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void Remember(uint64_t index) {
    if (index >= memo_.size()) {
      if (!Spend(index - memo_.size())) return;
      memo_.resize(index + 1);
    }
    memo_[index] = Top();
  }
  void Recall(uint64_t index) {
    Require(index < memo_.size() && memo_[index] != nullptr);
    if (in_.status().ok()) stack_.push_back(memo_[index]);
  }

  void PushGlobal(Opcode opcode) {
    std::string module, name;
    if (opcode == kStackGlobal) {
      const Items parts = PopLast(2);
      Require(parts[0]->kind == Pickled::kText && parts[1]->kind == Pickled::kText);
      module = parts[0]->text;
      name = parts[1]->text;
    } else {
      module = Line();
      name = Line();
    }
    if (!in_.status().ok()) return;
    absl::StatusOr<std::string> global = AllowGlobal(module, name);
    if (!global.ok()) return in_.Fail(global.status());
    Require(opcode != kInst);  // Python 2's oldest classes, of which none is allowed.
    Push({.kind = Pickled::kGlobal, .text = *std::move(global)});
  }

  void PushCall() {
    const Pickled& arguments = *Pop();
    const Pickled& callee = *Pop();
    Require(callee.kind == Pickled::kGlobal && arguments.kind == Pickled::kList);
    // The memo lets a few bytes pass a long list again and again.
    if (!Spend(arguments.items.size())) return;
    if (!MakesDict(callee.text)) {
      return Push({.kind = Pickled::kCall, .text = callee.text, .items = arguments.items});
    }
    // Python 2 passes an OrderedDict its pairs. Python 3 sets them afterwards.
    Items items;
    if (arguments[0].kind == Pickled::kList && Spend(2 * arguments[0].items.size())) {
      for (const Pickled* pair : arguments[0].items) {
        Require(pair->items.size() == 2);
        if (in_.status().ok()) items.insert(items.end(), pair->items.begin(), pair->items.end());
      }
    }
    Push({.kind = Pickled::kDict, .items = std::move(items)});
  }

  void SetState() {
    const Pickled* state = Pop();
    Top()->state = state;
  }
  void PushReference() {
    Push({.kind = Pickled::kReference, .items = PopLast(1)});
    owner_.references_.push_back(stack_.back());
  }

  Unpickler& owner_;
  Cursor& in_;
  Pickled* const other_;
  Items stack_;
  std::vector<size_t> marks_;
  Items memo_;
};

absl::StatusOr<const Pickled*> Unpickler::Read(Cursor& cursor) {
  return Machine(*this, cursor).Run();
}

}  // namespace likeness
