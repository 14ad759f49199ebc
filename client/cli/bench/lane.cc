#include "client/cli/bench/lane.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

namespace tenon::cli {
namespace {

// How long a server may leave every request unanswered before the run is given up.
constexpr std::chrono::seconds kLongestSilence(60);
// How long after its end an open loop may go on sending what was due before it.
constexpr std::chrono::seconds kTimeToCatchUp(1);

Clock::time_point After(Clock::time_point start, Seconds time) {
  return start + std::chrono::duration_cast<Clock::duration>(time);
}

}  // namespace

void LaneCounts::Merge(const LaneCounts& other) {
  by_model.resize(other.by_model.size());
  for (size_t i = 0; i < by_model.size(); ++i) by_model[i].Merge(other.by_model[i]);
  server.Add(other.server);
  lateness.Merge(other.lateness);
  reached_most_in_flight = reached_most_in_flight || other.reached_most_in_flight;
  abandoned += other.abandoned;
  end = std::max(end, other.end);
}

Tally LaneCounts::Total() const {
  Tally total;
  for (const Tally& tally : by_model) total.Merge(tally);
  return total;
}

Lane::Lane(const Traffic& traffic, Connections connections, const LanePlan& plan)
    : traffic_(traffic),
      plan_(plan),
      transport_(MakeTransport(traffic.dialect, connections, queue_,
                               [this](size_t id, const auto& answer) { Record(id, answer); })),
      credits_(traffic.models.size()),
      turns_(traffic.models.size()),
      now_(plan.start),
      counts_{.by_model = std::vector<Tally>(traffic.models.size()), .end = plan.start} {}

LaneCounts Lane::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Lane::Run() {
  std::jthread pacer;
  if (plan_.load.rate > 0) pacer = std::jthread([this] { Pace(); });
  std::unique_lock lock(mutex_);
  const auto patience = std::max<Clock::duration>(kLongestSilence, 2 * traffic_.timeout);
  for (Refill(); sending_ || in_flight_ > 0; Refill()) {
    Poll(lock);
    if (Interrupted() || (in_flight_ > 0 && now_ - last_heard_ > patience)) {
      counts_.end = now_;
      break;
    }
  }
  stopping_ = true;
  wake_pacer_.notify_one();
  transport_->Cancel();
  while (in_flight_ > 0 || !transport_->idle()) Poll(lock);
}

void Lane::Poll(std::unique_lock<std::mutex>& lock) {
  constexpr std::chrono::milliseconds kLookAround(20);
  lock.unlock();
  void* tag = nullptr;
  bool ok = false;
  const auto event = queue_.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kLookAround);
  const Clock::time_point now = Clock::now();
  lock.lock();
  now_ = now;
  if (event == grpc::CompletionQueue::GOT_EVENT) (*static_cast<Completion*>(tag))(ok);
}

int64_t Lane::ShareOf(int64_t total) const {
  return (total + plan_.lanes - 1 - plan_.lane) / plan_.lanes;
}

bool Lane::IsPastLimit(Clock::time_point due) const {
  const Limit& limit = plan_.limit;
  return limit.requests ? sent_ >= ShareOf(*limit.requests) : due - plan_.start >= limit.duration;
}

// Smooth weighted round robin: the shares are exact, and no model's requests come in a burst.
size_t Lane::NextModel() {
  double total = 0;
  for (size_t i = 0; i < credits_.size(); ++i) {
    credits_[i] += traffic_.models[i].weight;
    total += traffic_.models[i].weight;
  }
  const auto richest = std::ranges::max_element(credits_);
  *richest -= total;
  return richest - credits_.begin();
}

void Lane::Send(Clock::time_point due) {
  if (free_ids_.empty()) {
    free_ids_.push_back(flights_.size());
    flights_.emplace_back();
  }
  const size_t id = free_ids_.back();
  free_ids_.pop_back();
  const size_t model = NextModel();
  const std::vector<Messages>& requests = traffic_.models[model].requests;
  flights_[id] = {model, turns_[model]++ % requests.size(), due};
  ++sent_;
  if (in_flight_++ == 0) last_heard_ = Clock::now();
  transport_->Send(id, requests[flights_[id].sample], due);
}

void Lane::Refill() {
  while (sending_ && in_flight_ < ShareOf(plan_.load.concurrency)) {
    const Clock::time_point now = Clock::now();
    sending_ = !IsPastLimit(now);
    if (sending_) Send(now);
  }
}

void Lane::Pace() {
  prctl(PR_SET_TIMERSLACK, 1000);  // Nanoseconds; the default would add 50 us to each latency.
  const double rate = plan_.load.rate / plan_.lanes;
  std::mt19937_64 random(traffic_.seed + plan_.lane);
  std::exponential_distribution<double> random_gap(rate);
  const Seconds cutoff =
      plan_.limit.requests ? std::chrono::years(100) : plan_.limit.duration + kTimeToCatchUp;
  const Clock::time_point too_late = After(plan_.start, cutoff);
  const int64_t most = std::max<int64_t>(ShareOf(kMostInFlight), 1);

  Seconds offset(traffic_.poisson ? random_gap(random) : plan_.lane / plan_.load.rate);
  while (true) {
    std::unique_lock lock(mutex_);
    const Clock::time_point due = After(plan_.start, offset);
    sending_ = !IsPastLimit(due);
    if (!sending_ || wake_pacer_.wait_until(lock, due, [&] { return stopping_; })) return;
    if (in_flight_ >= most) counts_.reached_most_in_flight = true;
    wake_pacer_.wait_until(lock, too_late, [&] { return stopping_ || in_flight_ < most; });
    if (stopping_) return;
    const Clock::time_point now = Clock::now();
    if (!counts_.reached_most_in_flight) counts_.lateness.Add(now - due);
    if (now >= too_late) break;
    Send(due);
    offset = traffic_.poisson
                 ? offset + Seconds(random_gap(random))
                 : Seconds(static_cast<double>(sent_ * plan_.lanes + plan_.lane) / plan_.load.rate);
  }

  const std::lock_guard lock(mutex_);
  sending_ = false;
  double weights = 0;
  for (const ModelTraffic& model : traffic_.models) weights += model.weight;
  const double unsent = (plan_.limit.duration - offset).count() * rate;
  for (size_t i = 0; i < traffic_.models.size(); ++i) {
    counts_.by_model[i].Fail(
        kNotSent, "still waiting to be sent when the run ended",
        std::max<int64_t>(1, std::llround(unsent * traffic_.models[i].weight / weights)));
  }
}

void Lane::Record(size_t id, const absl::StatusOr<Answer>& answer) {
  const auto [model, sample, due] = flights_[id];
  free_ids_.push_back(id);
  if (in_flight_-- >= ShareOf(kMostInFlight)) wake_pacer_.notify_one();
  Tally& tally = counts_.by_model[model];
  if (stopping_ && Interrupted()) {
    ++counts_.abandoned;
    return;
  }
  if (stopping_) return tally.Fail(kNoAnswer, "the server fell silent, and the run was given up");

  counts_.end = last_heard_ = now_;
  if (!answer.ok()) return tally.Fail(answer.status());
  if (traffic_.timeout.count() > 0 && now_ - due > traffic_.timeout) {
    return tally.Fail(absl::DeadlineExceededError("the answer came after the timeout"));
  }
  if (const auto fault =
          traffic_.models[model].samples[sample].FindFault(answer->outputs, traffic_.tolerances)) {
    return tally.Fail(kWrongAnswer, *fault);
  }
  tally.latency.Add(now_ - due);
  if (traffic_.dialect.protocol == Protocol::kTenon) {
    counts_.server.Add({1, answer->queue_time, answer->compute_time});
  }
}

}  // namespace tenon::cli
