# The C++ header's examples and tests. It builds on the variables of bindings/c/c.mk.

CXXFLAGS ?= -O2 -g

CPP_COMPILE := -std=c++17 $(C_WARNINGS) -Iinclude
CPP_HEADERS := include/ferrule.h include/ferrule.hpp $(wildcard include/ferrule/*.hpp)
CPP_EXAMPLE_SOURCES := $(wildcard examples/cpp/*.cpp)
CPP_EXAMPLES := $(CPP_EXAMPLE_SOURCES:examples/cpp/%.cpp=build/examples/cpp/%)
CPP_TESTS := $(patsubst bindings/cpp/tests/%.cpp,build/tests/cpp/%,$(wildcard bindings/cpp/tests/*.cpp)) \
	build/tests/cpp/examples

.PHONY: cpp lint-cpp test-cpp

cpp: $(CPP_EXAMPLES)

build/examples/cpp/%: examples/cpp/%.cpp examples/cpp/serve.hpp $(CPP_HEADERS) build/lib/libferrule.a
	@mkdir -p $(@D)
	$(CXX) $(CPP_COMPILE) $(CXXFLAGS) $< build/lib/libferrule.a $(C_SYSTEM_LIBS) -Wl,--gc-sections $(LDFLAGS) -o $@

build/tests/cpp/%: bindings/cpp/tests/%.cpp $(wildcard bindings/cpp/tests/*.hpp) bindings/c/tests/check.h \
		$(CPP_HEADERS) | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CXX) $(CPP_COMPILE) -Werror -g $< $(C_TEST_LINK) -o $@

# The examples behave like the C ones, and so take the same test.
build/tests/cpp/examples: bindings/c/tests/examples.c $(wildcard bindings/c/tests/*.h) | build/lib/libferrule.so
	@mkdir -p $(@D)
	$(CC) $(C_COMPILE) -DCPP_EXAMPLES -g $< $(C_TEST_LINK) -o $@

lint-cpp:
	$(CXX) $(CPP_COMPILE) -Werror -Wshadow -Wconversion -Wold-style-cast -fsyntax-only -x c++ include/ferrule.hpp
	$(CXX) $(CPP_COMPILE) -Werror -std=c++20 -fno-rtti -fsyntax-only $(CPP_EXAMPLE_SOURCES)

test-cpp: cpp $(CPP_TESTS)
	bindings/c/tests/run $(CPP_TESTS)
	bindings/cpp/tests/refusals $(CXX) $(CPP_COMPILE)
	bindings/c/tests/snippets 'cpp|c[+][+]' $(CXX) $(CPP_COMPILE) -x c++
