#include "core/system/account.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/system/storage.h"

namespace onnxrun {
namespace {

// Code, libraries and stacks. A limit too small to be meant for a whole process leaves the model a third.
constexpr size_t kProgramBytes = size_t{32} << 20;

const std::shared_ptr<Account> kNoAccount;
thread_local const std::shared_ptr<Account>* entered = &kNoAccount;

}  // namespace

Account::Account(size_t limit) : limit_(limit), allowance_(limit - std::min(kProgramBytes, limit / 3 * 2)) {}

size_t Account::limit_for(size_t bytes) { return bytes + std::min(kProgramBytes, 2 * bytes); }

void Account::charge(size_t bytes) {
  size_t used = used_;
  do {
    if (bytes > allowance_ - used) refuse(used + bytes);
  } while (!used_.compare_exchange_weak(used, used + bytes));
}

void Account::refuse(size_t needed_bytes) const {
  // Rounded up, so that the figure can be given as the limit.
  const size_t needed = limit_for(needed_bytes);
  fail(Fault::Run, Cure{kMemoryLimit}, "the run needs {} of memory, but the limit is {}",
       format_bytes(needed + needed / 20), format_bytes(limit_));
}

const std::shared_ptr<Account>& Account::current() { return *entered; }

Account::Scope::Scope(const std::shared_ptr<Account>& account)
    : previous_(std::exchange(entered, account ? &account : &kNoAccount)) {}

Account::Scope::~Scope() { entered = previous_; }

Charge::Charge(size_t bytes) : account_(Account::current()), bytes_(bytes) {
  if (account_) account_->charge(bytes);
}

Charge::~Charge() {
  if (account_) account_->refund(bytes_);
}

}  // namespace onnxrun
