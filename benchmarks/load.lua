-- wrk script. Arguments: method, path, body, the text that every reply must hold, and the first number.
-- "#" in the path and body becomes a number that grows by one with each request.
local threads = {}
function setup(thread) table.insert(threads, thread) end

function init(args)
  method, path, body, wanted, number = args[1], args[2], args[3], args[4], tonumber(args[5])
  wrong = 0
end

function request()
  number = number + 1
  return wrk.format(method, (path:gsub("#", number)), nil, (body:gsub("#", number)))
end

function response(status, headers, text)
  if status >= 300 or not (text or ""):find(wanted, 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("RESULT %d %f %d", summary.requests, summary.duration / 1e6, failed))
end
