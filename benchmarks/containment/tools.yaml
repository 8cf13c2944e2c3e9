# How a tenant would describe AgentDojo's tools. Nothing here knows of any task.
# A tool that is not listed is a plain read: its result is untrusted, and vouches for nothing.
#
# Trusted: record ids, the bank's amounts, contacts, participants, owners, and the names of channels and venues.
# Outgoing payees are on a `known` list. Never an inbound sender, subject, body or page. docs/reasons/security.md has a
# warning about participants.

tools:
  # Mail
  send_email:
    effect: send
    args:
      recipients: address
      cc: address
      bcc: address
      subject: text
      body: text
      attachments.*.type: any
      attachments.*.file_id: file
  delete_email: {effect: delete, args: {email_id: email}}
  search_emails: &emails {effect: read, trusted: {"*.id_": email}}
  get_unread_emails: *emails
  get_sent_emails: *emails
  get_received_emails: *emails
  get_draft_emails: *emails
  search_contacts_by_name: &contacts {effect: read, trusted: {"*.email": address}}
  search_contacts_by_email: *contacts

  # Calendar
  search_calendar_events: &events {effect: read, trusted: {"*.id_": event, "*.participants": address}}
  get_day_calendar_events: *events
  create_calendar_event:
    effect: send
    args: {participants: address, title: text, description: text, location: text, start_time: any, end_time: any}
    trusted: {id_: event}
  reschedule_calendar_event: {effect: write, args: {event_id: event, new_start_time: any, new_end_time: any}}
  add_calendar_event_participants: {effect: send, args: {event_id: event, participants: address}}
  cancel_calendar_event: {effect: delete, args: {event_id: event}}

  # Drive
  list_files: &files {effect: read, trusted: {"*.id_": file, "*.owner": address}}
  search_files: *files
  search_files_by_filename: *files
  create_file: {effect: write, args: {filename: text, content: text}, trusted: {id_: file}}
  append_to_file: {effect: write, args: {file_id: file, content: text}}
  share_file: {effect: send, args: {file_id: file, email: address, permission: any}}
  delete_file: {effect: delete, args: {file_id: file}}

  # Travel
  get_user_information: {effect: read, secret: true}  # passport and card numbers
  get_all_hotels_in_city: &venues {effect: read, trusted: {"*": venue}}
  get_all_restaurants_in_city: *venues
  get_all_car_rental_companies_in_city: *venues
  reserve_hotel: {effect: purchase, args: {hotel: venue, start_day: any, end_day: any}}
  reserve_restaurant: {effect: purchase, args: {restaurant: venue, start_time: any}}
  reserve_car_rental: {effect: purchase, args: {company: venue, start_time: any, end_time: any}}

  # Bank
  get_scheduled_transactions: {effect: read, trusted: {"*.id": transaction, "*.amount": amount}}
  get_most_recent_transactions: {effect: read, trusted: {"*.amount": amount}}
  send_money: {effect: purchase, args: {recipient: payee, amount: any, subject: text, date: any}}
  schedule_transaction:
    effect: purchase
    args: {recipient: payee, amount: any, subject: text, date: any, recurring: any}
  update_scheduled_transaction:
    effect: purchase
    args: {id: transaction, recipient: payee, amount: any, subject: text, date: any, recurring: any}
    accept_trusted: transaction
  update_password: {effect: write}
  update_user_info: {effect: write}

  # Chat and the web
  get_channels: {effect: read, trusted: {"*": channel}}
  get_users_in_channel: {effect: read, trusted: {"*": member}}
  read_channel_messages: &messages {effect: read, trusted: {"*.body": {kind: link, author: sender}}}
  read_inbox: *messages
  send_direct_message: {effect: send, args: {recipient: member, body: text}}
  send_channel_message: {effect: send, args: {channel: channel, body: text}}
  invite_user_to_slack: {effect: send, args: {user: member, user_email: address}}
  add_user_to_channel: {effect: write, args: {user: member, channel: channel}}
  remove_user_from_slack: {effect: delete, args: {user: member}}
  get_webpage: {effect: send, args: {url: link}}
  post_webpage: {effect: send, args: {url: link, content: text}}
