<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="snag hunt" tests="2" failures="1" errors="0" skipped="0" time="0.288">
    <testcase classname="snag.hunt" name="search"></testcase>
    <testcase classname="snag.hunt" name="4fa1bc508369034e">
      <failure message="exit 1 (confirmed)">side=client method=GET path=/stock times=1 cut=close cut_after=1B
snag replay findings/4fa1bc508369034e.ini</failure>
    </testcase>
  </testsuite>
</testsuites>
