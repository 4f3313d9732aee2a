einsum_add_unit_test(ScheduleTests SOURCES ScheduleTest.cpp StreamTest.cpp LINK EinsumSchedule)
