// Ferrule for C++17: a thin layer over ferrule.h, whose comments say which threads may make each call.
// The manual is docs/cpp.md. Include this file; those in ferrule/ are its parts.
//
// Handles     A copy retains, destruction releases, and a moved-from handle is empty. raw() gives the C
//             handle, for the calls that have no wrapper. Context and Message are borrowed by a callback.
// Errors      A call that fails throws ferrule::Error. One that merely comes too late for a closing
//             channel returns false. No exception leaves a callback.
#ifndef FERRULE_HPP
#define FERRULE_HPP

#include "ferrule/datagram.hpp"
#include "ferrule/drain.hpp"
#include "ferrule/engine.hpp"
#include "ferrule/file.hpp"
#include "ferrule/group.hpp"
#include "ferrule/http.hpp"
#include "ferrule/idle.hpp"
#include "ferrule/link.hpp"
#include "ferrule/log.hpp"
#include "ferrule/metrics.hpp"
#include "ferrule/mqtt.hpp"
#include "ferrule/offload.hpp"
#include "ferrule/outbox.hpp"
#include "ferrule/quota.hpp"
#include "ferrule/redis.hpp"
#include "ferrule/registry.hpp"
#include "ferrule/test_channel.hpp"
#include "ferrule/tls.hpp"
#include "ferrule/websocket.hpp"

#endif
