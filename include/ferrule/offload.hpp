// Threads for blocking work, and handlers that run on them.
#ifndef FERRULE_OFFLOAD_HPP
#define FERRULE_OFFLOAD_HPP

#include <functional>

#include "engine.hpp"

namespace ferrule {

using WorkerPoolOptions = detail::Options<ferrule_worker_pool_options, ferrule_worker_pool_defaults>;
using OffloadOptions = detail::Options<ferrule_offload_options, ferrule_offload_defaults>;

namespace detail {

/// A task's value on its way to `done`.
template <class Work, class Done>
struct Task {
    using Value = std::invoke_result_t<Work &>;

    Work work;
    Done done;
    std::optional<std::conditional_t<std::is_void_v<Value>, bool, Value>> value;

    static ferrule_status run(void *user) noexcept {
        Task &task = *static_cast<Task *>(user);
        return status_of([&] {
            if constexpr (std::is_void_v<Value>) {
                task.work();
            } else {
                task.value.emplace(task.work());
            }
        });
    }

    static void finish(const ferrule_error *error, void *user) noexcept {
        Task &task = *static_cast<Task *>(user);
        ferrule_outcome outcome{};
        if (task.value) outcome.value = &*task.value;
        run_logged("a task's callback", [&] { task.done(Result<Value>(Origin::user, &outcome, error)); });
    }
};

template <class Handler>
using KeyOf = decltype(std::declval<Handler &>().key_of(std::declval<Message>()));
template <class Handler>
using OnReject =
    decltype(std::declval<Handler &>().on_reject(std::declval<Context>(), std::declval<Message>()));

}  // namespace detail

/// Threads for blocking work. They run until their engine stops, whether or not this is kept.
class WorkerPool : public detail::Shared<ferrule_worker_pool, ferrule_worker_pool_release> {
public:
    using Shared::Shared;

    explicit WorkerPool(const Engine &engine, const WorkerPoolOptions &options = {})
        : Shared(detail::fetch<ferrule_worker_pool>(ferrule_engine_worker_pool, engine.raw(), &options,
                                                    nullptr, nullptr, nullptr)) {}

    /// Each worker first calls `start(index)`, all at once, and destroys the result last; see worker_state().
    /// This waits for them, and throws if one does.
    template <class Start>
    WorkerPool(const Engine &engine, const WorkerPoolOptions &options, Start start)
        : Shared(detail::fetch<ferrule_worker_pool>(ferrule_engine_worker_pool, engine.raw(), &options,
                                                    &make_state<Start>, &detail::destroy<AnyState>,
                                                    &start)) {}

    ferrule_worker_pool_stats stats() const {
        return detail::fetch_sized<ferrule_worker_pool_stats>(ferrule_worker_pool_get_stats, raw());
    }

    /// Runs `work()` on a worker, unless the promise of its result is cancelled first. Throws
    /// FERRULE_ERROR_OVERLOADED if the pool is full.
    template <class Work, class Value = std::invoke_result_t<Work &>>
    Promise<Value> submit(Work work) const {
        auto [promise, completer] = make_promise<Value>();
        auto task = [work = std::move(work), promise = promise, completer = completer]() mutable {
            if (promise.is_done()) return;
            auto complete = [&] {
                if constexpr (std::is_void_v<Value>) {
                    work();
                    completer.succeed();
                } else {
                    completer.succeed(work());
                }
            };
            if (detail::status_of(complete) != FERRULE_OK) completer.fail(Error(ferrule_last_error()));
        };
        ferrule_work_fn run = [](void *user) {
            return detail::status_of(std::ref(*static_cast<decltype(task) *>(user)));
        };
        detail::hand_over(detail::boxed(std::move(task)), [&](void *user, auto destroy) {
            return ferrule_worker_pool_submit(raw(), run, user, destroy, nullptr);
        });
        return promise;
    }

    /// Runs `work()` on a worker, and then `done(Result<T>)` once on the channel's loop.
    template <class Work, class Done>
    void submit_for(Channel channel, Work work, Done done) const {
        using Task = detail::Task<Work, Done>;
        auto task = detail::boxed(Task{std::move(work), std::move(done), {}});
        detail::hand_over(std::move(task), [&](void *user, auto destroy) {
            return ferrule_worker_pool_submit_for(raw(), channel.raw(), &Task::run, &Task::finish, user,
                                                  destroy);
        });
    }

private:
    template <class T>
    friend T &worker_state();

    struct AnyState {
        explicit AnyState(const void *its_type) : type(its_type) {}
        virtual ~AnyState() = default;
        const void *type;
    };
    template <class T>
    struct State : AnyState {
        /// Its address tells the types apart, without RTTI.
        static inline char identity;

        template <class Start>
        State(const Start &start, size_t index) : AnyState(&identity), value(start(index)) {}
        T value;
    };

    template <class Start>
    static ferrule_status make_state(size_t index, void **state, void *start) noexcept {
        using Made = State<std::invoke_result_t<const Start &, size_t>>;
        return detail::status_of(
            [&] { *state = static_cast<AnyState *>(new Made(*static_cast<const Start *>(start), index)); });
    }
};

/// What `start` made for this worker, whose pool must have been started from C++. Throws
/// FERRULE_ERROR_NOT_FOUND on any other thread, and for another type.
template <class T>
T &worker_state() {
    auto *state = static_cast<WorkerPool::AnyState *>(ferrule_worker_state());
    if (!state || state->type != &WorkerPool::State<T>::identity) {
        throw Error(FERRULE_ERROR_NOT_FOUND, "this thread has no worker's state of that type");
    }
    return static_cast<WorkerPool::State<T> *>(state)->value;
}

/// For Pipeline::add: a handler, a smart pointer to one or a lambda, whose callbacks run on a pool, in order
/// and one at a time. Its class may have two more, which run on the loop (see ferrule_offload):
/// `uint64_t key_of(Message)` and `void on_reject(Context, Message)`.
template <class Given>
class Offload : detail::BuiltIn {
    static constexpr bool is_lambda =
        !detail::has_callbacks<Given> && std::is_invocable_v<Given &, Context &, Message &>;
    using Stored = std::conditional_t<is_lambda, Receiver<Given>, Given>;
    using Handler = std::remove_reference_t<decltype(detail::target(std::declval<Stored &>()))>;

public:
    Offload(WorkerPool pool, Given handler, const OffloadOptions &options = {})
        : pool_(std::move(pool)), options_(options), handler_(new Stored{std::move(handler)}) {
        if constexpr (detail::is_smart_pointer<Stored>) {
            if (!*handler_) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "the handler must not be null");
        }
    }

    /// on_message runs on several workers at once, and its replies are put back in order.
    Offload parallel() && {
        is_parallel_ = true;
        return std::move(*this);
    }

    /// Gives the handler away, and so works once.
    ferrule_status add_to(ferrule_pipeline pipeline, const ferrule_place *place) {
        if (!handler_) throw Error(FERRULE_ERROR_INVALID_ARGUMENT, "this Offload has been added already");
        ferrule_offload offload{sizeof offload, pool_.raw(), is_parallel_, nullptr, nullptr, &options_};
        if constexpr (detail::is_valid<void, detail::KeyOf, Handler>) offload.key = &key_of;
        if constexpr (detail::is_valid<void, detail::OnReject, Handler>) offload.on_reject = &on_reject;
        ferrule_handler table = *detail::Table<Stored>::get();
        table.destroy = &detail::destroy<Stored>;
        auto status = ferrule_pipeline_add_offloaded(pipeline, place, &offload, &table, handler_.get());
        if (status == FERRULE_OK) static_cast<void>(handler_.release());
        return status;
    }

private:
    static Handler &self(void *state) noexcept { return detail::target(*static_cast<Stored *>(state)); }

    static ferrule_status key_of(const ferrule_message *message, uint64_t *key, void *state) noexcept {
        return detail::status_of([&] { *key = self(state).key_of(Message(message)); });
    }

    static void on_reject(ferrule_ctx *raw, const ferrule_message *message, void *state) noexcept {
        detail::run_in_pipeline(raw, [&](Context &ctx) { self(state).on_reject(ctx, Message(message)); });
    }

    WorkerPool pool_;
    OffloadOptions options_;
    std::unique_ptr<Stored> handler_;
    bool is_parallel_ = false;
};

}  // namespace ferrule

#endif
